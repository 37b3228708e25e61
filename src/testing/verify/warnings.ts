// What may be a mistake in a spec, and may be meant.
import { MEMBER } from "../../core/model/accounts.js";
import { SYSTEM } from "../../core/model/auth.js";
import type { Path } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { listRunAfter } from "../../core/model/operations.js";
import { hasBuiltInName, idOf, type Operation } from "../../core/model/resource.js";
import { addTo } from "../../core/model/shares.js";
import { peek } from "../../store/directory.js";
import { Coverage, type PlaceOf } from "../scenarios/coverage.js";
import type { Setting, Step } from "../scenarios/format.js";
import { Unfinished, type LocalStage } from "../scenarios/local.js";
import type { Outcome } from "../scenarios/player.js";
import { STAND_IN_HEADER } from "../scenarios/stand-ins.js";
import { BARRED, listMoves, type Move } from "./moves.js";

export interface Warning {
  readonly kind: "unreached" | "forbidden" | "unreadable" | "unsigned" | "code" | "cut";
  readonly message: string;
  /** `FILE:LINE:COLUMN`. */
  readonly place: string;
}

const DAY = 86_400_000;

export class Warnings {
  readonly coverage: Coverage;
  readonly #model: Model;
  readonly #placeOf: PlaceOf;
  readonly #setting: Setting;
  readonly #seen = new Map<string, Warning>();
  readonly #succeeded = new Set<string>();
  /** By operation, how often it got each error. */
  readonly #refusals = new Map<string, Map<string, number>>();
  /** Each operation and caller that it has turned away. */
  readonly #barred = new Set<string>();

  constructor(model: Model, placeOf: PlaceOf, setting: Setting) {
    this.#model = model;
    this.#placeOf = placeOf;
    this.#setting = setting;
    this.coverage = new Coverage(model, placeOf);
  }

  /** `before` is the time at which the step began. */
  async add(stage: LocalStage, step: Step, outcome: Outcome, before = stage.now()): Promise<void> {
    const { operation, refusal, activity } = outcome;
    this.coverage.add(outcome);
    // An hourly schedule cuts a long move short too, and is no cycle.
    const isFrequent = step.advance !== undefined && stage.now() - before > DAY;
    for (const {
      names: [type = ""],
      unsigned,
    } of activity?.happenings ?? [])
      if (unsigned === true && !this.#seen.has("unsigned"))
        this.#seen.set("unsigned", {
          kind: "unsigned",
          message: `A webhook for ${type} went out unsigned, as its receiver had no secret.`,
          place: this.#placeOf(["events", "webhooks"]),
        });
    for (const { message } of isFrequent ? [] : outcome.mismatches.filter((one) => one instanceof Unfinished))
      this.note(
        `An attempt was cut short at ${step.run ?? step.request ?? "a move of the clock"}. ${message}`,
        ["states"],
        message,
      );
    if (operation === undefined || outcome.got === undefined) return;
    if (refusal === undefined) this.#succeeded.add(operation.id);
    else
      addTo(
        this.#refusals.get(operation.id) ??
          mustGet(this.#refusals.set(operation.id, new Map()), operation.id),
        refusal.facts.by === undefined || !BARRED.has(refusal.code)
          ? refusal.code
          : `${refusal.code} by a rule of its own`,
        1,
      );
    if (BARRED.has(refusal?.code ?? "")) this.#barred.add(`${operation.id} ${step.caller}`);
    if (refusal === undefined && step.caller !== SYSTEM)
      await this.#checkSight(stage, step, operation, outcome);
  }

  /** Something that was not tried to its end. One warning is kept for each `key`. */
  note(message: string, at: Path, key = message): void {
    if (!this.#seen.has(key)) this.#seen.set(key, { kind: "cut", message, place: this.#placeOf(at) });
  }

  /** Of a run that stopped early, what it has not reached says nothing. */
  list(isWhole: boolean): Warning[] {
    if (!isWhole) return [...this.#seen.values()];
    const routed = new Set(this.#model.endpoints.routes.map(({ operation }) => operation.id));
    const operations = [...this.#model.operations.values()].filter(({ id }) => !hasBuiltInName(id));
    // To close one that effects run is how a spec keeps it for them.
    const followers = new Set(operations.flatMap(listRunAfter));
    const moves = listMoves(this.#model, this.#setting);
    const failing = operations
      .filter(({ id }) => !followers.has(id) || this.#model.auth.allow.get(id) !== false)
      .flatMap((one) => this.#judge(one, routed.has(one.id), moves) ?? []);
    const missed = [...this.coverage.tell("state").missed, ...this.coverage.tell("transition").missed]
      .filter(({ place }) => !failing.some((one) => one.place === place))
      .map(({ kind, name, place }): Warning => ({
        kind: "unreached",
        message: `The ${kind} ${name} was never reached.`,
        place,
      }));
    return [...missed, ...failing, ...this.#seen.values()];
  }

  #judge(
    { id, code, declaredAt }: Operation,
    isRouted: boolean,
    moves: readonly Move[],
  ): Warning | undefined {
    const place = this.#placeOf(declaredAt);
    if (
      isRouted &&
      (this.#model.auth.allow.get(id) ?? false) === false &&
      this.#model.auth.mode === "schemes"
    )
      return {
        kind: "forbidden",
        message: `Nobody may run ${id}: it has a route, and "allow" lets no one in.`,
        place,
      };
    if (code !== undefined && !this.#setting.code)
      return { kind: "code", message: `${id} is in code, which runs only with --run-code.`, place };
    const refusals = [...(this.#refusals.get(id) ?? [])]
      .toSorted(([, a], [, b]) => b - a)
      .map(([error]) => error);
    if (this.#succeeded.has(id) || refusals.every((error) => error === "still_referenced")) return undefined;
    const isShut =
      refusals.includes("forbidden") &&
      refusals.every((error) => BARRED.has(error) || error === "validation_failed");
    const callers = moves.flatMap((move) => (move.operation.id === id ? move.callers : []));
    if (isShut && callers.every((caller) => this.#barred.has(`${id} ${caller}`)))
      return {
        kind: "forbidden",
        message: `None of the callers was allowed to run ${id}. A scenario file can add one with "claims".`,
        place,
      };
    return {
      kind: "unreached",
      message: `${id} never succeeded. It was refused with ${refusals.join(", ")}.${isShut ? " Not every caller was tried, so give it more --steps." : ""}`,
      place,
    };
  }

  async #checkSight(
    stage: LocalStage,
    { caller: name = "" }: Step,
    operation: Operation,
    { activity }: Outcome,
  ): Promise<void> {
    const { engine } = stage.service;
    const { roles: first = [], claims = {} } = this.#setting.callers[name] ?? {};
    const { id, tenant, headers } = stage.callers.get(name) ?? stage.stranger;
    // Later commits are those of timers. A signer reads nothing anyway, and an operator is trusted.
    const changes =
      STAND_IN_HEADER in headers || tenant !== stage.tenant ? [] : (activity?.commits[0]?.changes ?? []);
    for (const { resource, before, after, circumstances } of changes) {
      const key = `${operation.id} ${resource.name}`;
      const { cause } = circumstances ?? {};
      if (!before || !after || !cause?.effects.length || resource.builtIn || this.#seen.has(key)) continue;
      // An earlier step may have changed a member's roles.
      const members = this.#model.resources.get(MEMBER);
      const member = members && (await peek(engine.database.reader, members, { tenant, id }));
      const roles = (member?.roles as string[] | undefined) ?? first;
      const actor = { ...engine.system(tenant), caller: { id, tenant, roles, claims } };
      const sees = await engine.read(actor, ({ records, guard }) =>
        records.resolve(
          () =>
            guard.sees(resource, before) ||
            guard.sees(resource, records.find(resource.name, idOf(resource, after)) ?? after),
        ),
      );
      const message = `Through an effect of ${operation.id}, ${name} changed a record of ${resource.name} that they may not read.`;
      if (!sees) this.#seen.set(key, { kind: "unreadable", message, place: cause.effects[0]?.place ?? "" });
    }
  }
}
