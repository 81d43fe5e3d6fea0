// Loads the API from proto/. The options match those that src/gen was generated with.
import path from "node:path";

import { type ServiceError, credentials, loadPackageDefinition, status } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { getProtoPath } from "google-proto-files";

import type { ProtoGrpcType as Brokers } from "./gen/broker_service";
import type { ProtoGrpcType as Details } from "./gen/error_details";
import type { ProtoGrpcType as Routes } from "./gen/route_service";
import type { BrokerServiceClient } from "./gen/routebook/v1/BrokerService";
import type { RouteServiceClient } from "./gen/routebook/v1/RouteService";
import type { ProtoGrpcType as Statuses } from "./gen/status";

const definition = loadSync(
  [
    "routebook/v1/broker_service.proto",
    "routebook/v1/route_service.proto",
    "google/rpc/status.proto",
    "google/rpc/error_details.proto",
  ],
  { includeDirs: [path.join(__dirname, "../../../../proto"), getProtoPath("..")], longs: Number, defaults: true },
);
const { routebook, google } = loadPackageDefinition(definition) as unknown as Brokers & Routes & Statuses & Details;

// A connection of its own, since the last one may be dead without knowing it.
const unshared = { "grpc.use_local_subchannel_pool": 1 };

export function dialBrokerService(node: string): BrokerServiceClient {
  return new routebook.v1.BrokerService(node, credentials.createInsecure(), unshared);
}

export function dialRouteService(node: string): RouteServiceClient {
  return new routebook.v1.RouteService(node, credentials.createInsecure(), unshared);
}

/** How a stream ended: with a gRPC error, or in a way that only has a description. */
export type Ending = ServiceError | string;

export function cause(ending: Ending): string {
  return typeof ending === "string" ? ending : `${status[ending.code]}: ${ending.details}`;
}

/** Returns the stable name that the node gave to an error. */
export function reason(error: ServiceError): string | undefined {
  const [encoded] = error.metadata.get("grpc-status-details-bin");
  if (!Buffer.isBuffer(encoded)) return undefined;
  const { details } = google.rpc.Status.deserialize(encoded);
  const info = details.find((detail) => detail.type_url.endsWith("/google.rpc.ErrorInfo"));
  return info && google.rpc.ErrorInfo.deserialize(info.value).reason;
}
