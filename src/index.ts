export type { IssuedKey, KeyRequest } from "./runtime/auth/keyring.js";
export type {
  Action,
  ActionContext,
  ActionRequest,
  CheckedCaller,
  CredentialCheck,
  CredentialRequest,
  EventHandler,
  FunctionContext,
  HandledEvent,
  HandlerContext,
  RunArguments,
  RunRefusal,
} from "./runtime/code/types.js";
export { diffSpecs, type Change, type Diff } from "./tools/diff/diff.js";
export type { Clock } from "./core/model/clock.js";
export type { DiagnosticCode } from "./core/model/diagnostic-codes.js";
export { SetupError, type Refusal } from "./core/model/errors.js";
export type { Model } from "./core/model/model.js";
export type { Observation, Observer } from "./core/model/observation.js";
export { AddressGuard } from "./runtime/net/address-guard.js";
export { importOpenApi, type Imported, type Unbound } from "./tools/import/import.js";
export type { Warning as ImportWarning } from "./tools/import/warnings.js";
export { createOpenApi } from "./tools/openapi/document.js";
export { runAsSystem, type SystemRun } from "./runtime/engine/system.js";
export { applySeed, type Seeded, type SeedOptions } from "./data/seed/apply.js";
export { loadSeed, parseSeed, type Seed } from "./data/seed/read.js";
export type { Answer } from "./runtime/net/client.js";
export type { OutgoingEmail } from "./runtime/net/mailer.js";
export type { OutgoingWebhook } from "./runtime/workers/courier.js";
export type { Handler, WireReply, WireRequest } from "./server/http/message.js";
export { fastifyPlugin } from "./server/service/mount.js";
export { listen, type Server, type ServerOptions } from "./server/service/server.js";
export { openService, type Service, type ServiceOptions } from "./server/service/service.js";
export { compileSpec, type Compilation, type CompileOptions } from "./compiler/compile.js";
export { formatDiagnostics, SpecError, type Diagnostic } from "./compiler/language/diagnostic.js";
export { loadSpec } from "./compiler/load.js";
