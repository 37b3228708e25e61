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
      readonly outcome: "fired" | "dropped" | "retrying" | "parked" | "abandoned";
      readonly reason?: string;
    }
  /** A token was refused, for a reason that may be the operator's to mend. */
  | { readonly kind: "credential"; readonly scheme: string; readonly reason: string }
  | { readonly kind: "fault"; readonly during: string; readonly error: unknown; readonly requestId?: string };

export type Observer = (observation: Observation) => void;
