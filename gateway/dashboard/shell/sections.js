// The sections of the navigation bar, each with the key that follows "g".

export const sections = [
  { path: "/", label: "Overview", key: "o" },
  { path: "/topics", label: "Topics", key: "t" },
  { path: "/brokers", label: "Brokers", key: "b" },
  { path: "/events", label: "Events", key: "e" },
  { path: "/cutover", label: "Cutover", key: "c" },
  { path: "/api", label: "API", key: "a" },
];
