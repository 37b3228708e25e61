/** Something that happened, announced once for the log and for whoever else listens. It holds no secrets. */
export type Observation =
  | {
      readonly kind: "request";
      readonly requestId: string;
      readonly method: string;
      readonly path: string;
      /** The route's path template, where one matched. */
      readonly route?: string;
      readonly operation?: string;
      readonly tenant?: string;
      readonly status: number;
      readonly milliseconds: number;
    }
  | {
      readonly kind: "delivery";
      readonly tenant: string;
      readonly event: string;
      readonly destination: string;
      readonly attempt: number;
      readonly outcome: "delivered" | "retrying" | "failed";
      readonly reason?: string;
    }
  | {
      readonly kind: "timer";
      readonly tenant: string;
      readonly operation: string;
      readonly record: string;
      readonly outcome:
        | "fired"
        | "dropped"
        | "retrying"
        | "parked"
        | "abandoned"
        | "skipped"
        | "stuck"
        | "lapsed";
      readonly reason?: string;
    }
  /** A list was slow, or ran out of time. Those of one shape are announced at most once a minute. */
  | {
      readonly kind: "slow_query";
      readonly resource: string;
      readonly tenant: string;
      readonly milliseconds: number;
      readonly timedOut: boolean;
      /** Its filters and row rules, without their values. */
      readonly where: string;
      /** Absent for a total. */
      readonly sort?: string;
      /** The entry of the resource's `indexes` that would help, if any would. */
      readonly index?: readonly string[];
      readonly advice: string;
    }
  /** A token was refused, for a reason that may be the operator's to mend. */
  | { readonly kind: "credential"; readonly scheme: string; readonly reason: string }
  | { readonly kind: "fault"; readonly during: string; readonly error: unknown; readonly requestId?: string };

export type Observer = (observation: Observation) => void;
