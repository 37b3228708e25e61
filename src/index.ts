export type { IssuedKey, KeyRequest } from "./auth/keyring.js";
export type {
  CheckedCaller,
  CredentialCheck,
  CredentialRequest,
  EventHandler,
  HandledEvent,
  HandlerContext,
  RunArguments,
  RunRefusal,
} from "./code/types.js";
export { diffSpecs, type Change, type Diff } from "./diff/diff.js";
export type { Clock } from "./model/clock.js";
export { SetupError } from "./model/errors.js";
export type { Model } from "./model/model.js";
export type { Observation, Observer } from "./model/observation.js";
export { AddressGuard } from "./net/address-guard.js";
export { importOpenApi, type Imported, type Unbound } from "./import/import.js";
export { createOpenApi } from "./openapi/document.js";
export { runAsSystem, type SystemRun } from "./operate/run.js";
export { applySeed, type Seeded, type SeedOptions } from "./seed/apply.js";
export { loadSeed, parseSeed, type Seed } from "./seed/read.js";
export type { Answer } from "./net/client.js";
export type { OutgoingEmail } from "./net/mailer.js";
export type { OutgoingWebhook } from "./workers/courier.js";
export { fastifyPlugin } from "./service/mount.js";
export { listen, type Server, type ServerOptions } from "./service/server.js";
export { openService, type Service, type ServiceOptions } from "./service/service.js";
export { compileSpec, type Compilation } from "./spec/compile.js";
export { formatDiagnostics, SpecError, type Diagnostic } from "./spec/diagnostic.js";
export { loadSpec } from "./spec/load.js";
