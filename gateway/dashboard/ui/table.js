// A table, which a narrow screen shows as labelled cards.

import { h } from "./dom.js";

/**
 * @template Row
 * @typedef {{label: string, cell: (row: Row, index: number) => Child, numeric?: boolean, action?: boolean}} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {Column<Row>[]} columns The first names the row.
 */
export function table(rows, keyOf, columns) {
  /** @param {Column<Row>} column */
  const style = (column) => (column.numeric ? "numeric" : column.action && "action");
  const head = columns.map((column) => h("th", { scope: "col", class: style(column) }, h("span", {}, column.label)));
  const body = rows.map((row, index) =>
    h(
      "tr",
      { "data-key": keyOf(row) },
      columns.map((column) => h("td", { class: style(column), "data-label": column.label }, column.cell(row, index))),
    ),
  );
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}
