// Every kind of operation. Other code reads these facts and never tests a kind's name.

/** The records that an operation works on, where those are not the ones that readers see. */
export type Finds = "trashed" | "any";

/** What holds for every operation of a kind. Each `Operation` carries its kind's. */
export interface OperationFacts {
  readonly writes: boolean;
  /** The stored records that a call names. */
  readonly target: "none" | "one" | "many";
  readonly finds?: Finds;
  /**
   * What a call sends: a whole record's `fields`, or a `patch` of them, each beside the operation's declared input;
   * that `input` alone; `filters`; or `nothing`.
   */
  readonly takes: "fields" | "patch" | "input" | "filters" | "nothing";
  /** What becomes of the record that it answers with. */
  readonly does: "makes" | "changes" | "removes" | "nothing";
  /** It unsets the record's personal fields. */
  readonly erases?: true;
  /** A `value` is what the operation `returns`, or else nothing. */
  readonly output: "record" | "page" | "report" | "stream" | "value";
  /** The errors of its own work, besides those of reading a request, finding a target and the spec's rules. */
  readonly errors: readonly string[];
}

export type ReplyName = "record" | "created" | "updated" | "deleted" | "list" | "report" | "result";

/**
 * What a resource holds. Records are `restorable` if they go to the trash, by a `trash` of their own or with a parent.
 * They are `several` unless each tenant has exactly one.
 */
export type Holding = "records" | "several" | "history" | "trash" | "restorable" | "personal";

export interface OperationKindEntry {
  readonly facts: OperationFacts;
  /** For a kind that is a key of a resource's `operations`, and gives an operation of the same name. */
  readonly standard?: {
    /** The resources that have it where the spec says nothing. */
    readonly givenTo: readonly Holding[];
    /** The operations whose entries in `allow` it takes if it has none of its own, the nearest first. */
    readonly allowedAs?: readonly string[];
    readonly help: string;
  };
  /** The conventional route. Its path goes on from the collection's, or from the record's if it has one target. */
  readonly route: { readonly method: string; readonly under?: string; readonly endsInName?: true };
  /** The entries of `endpoints.replies` that make its reply, the nearest first. */
  readonly replies: readonly ReplyName[];
  /** What to call it in a sentence. Kinds that answer alike may share it. */
  readonly called: string;
  /** What one operation does, given the words for its resource and its name. */
  readonly summarise: (noun: string, name: string) => string;
}

const ENTRIES = {
  create: {
    facts: {
      writes: true,
      target: "none",
      takes: "fields",
      does: "makes",
      output: "record",
      errors: ["already_exists"],
    },
    standard: {
      givenTo: ["several"],
      help: "What creating a record does, or false to remove the operation.",
    },
    route: { method: "POST" },
    replies: ["created", "record"],
    called: "A create",
    summarise: (noun): string => `Creates one ${noun}.`,
  },
  get: {
    facts: { writes: false, target: "one", takes: "nothing", does: "nothing", output: "record", errors: [] },
    standard: { givenTo: ["records"], help: "false removes the operation." },
    route: { method: "GET" },
    replies: ["record"],
    called: "A read",
    summarise: (noun): string => `Reads one ${noun}.`,
  },
  list: {
    facts: { writes: false, target: "many", takes: "filters", does: "nothing", output: "page", errors: [] },
    standard: { givenTo: ["records", "history"], help: "false removes the operation." },
    route: { method: "GET" },
    replies: ["list"],
    called: "A list",
    summarise: (noun): string => `Lists ${noun} records.`,
  },
  report: {
    facts: { writes: false, target: "many", takes: "filters", does: "nothing", output: "report", errors: [] },
    route: { method: "GET", under: "reports", endsInName: true },
    replies: ["report"],
    called: "A report",
    summarise: (noun, name): string => `Gives the report ${name} on ${noun} records.`,
  },
  update: {
    facts: {
      writes: true,
      target: "one",
      takes: "patch",
      does: "changes",
      output: "record",
      errors: ["already_exists"],
    },
    standard: {
      givenTo: ["records"],
      help: "What updating a record does, or false to remove the operation.",
    },
    route: { method: "PATCH" },
    replies: ["updated", "record"],
    called: "An update or transition",
    summarise: (noun): string => `Changes one ${noun}.`,
  },
  delete: {
    facts: {
      writes: true,
      target: "one",
      takes: "input",
      does: "removes",
      output: "record",
      errors: ["still_referenced"],
    },
    standard: {
      givenTo: ["several"],
      help: "What deleting a record does, or false to remove the operation.",
    },
    route: { method: "DELETE" },
    replies: ["deleted"],
    called: "A delete",
    summarise: (noun): string => `Deletes one ${noun}.`,
  },
  trashed: {
    facts: {
      writes: false,
      target: "many",
      finds: "trashed",
      takes: "filters",
      does: "nothing",
      output: "page",
      errors: [],
    },
    standard: { givenTo: ["trash"], allowedAs: ["delete"], help: "false removes the list of the trash." },
    route: { method: "GET", endsInName: true },
    replies: ["list"],
    called: "A list",
    summarise: (noun): string => `Lists the ${noun} records in the trash.`,
  },
  restore: {
    facts: {
      writes: true,
      target: "one",
      finds: "trashed",
      takes: "input",
      does: "changes",
      output: "record",
      errors: ["invalid_state"],
    },
    standard: {
      givenTo: ["restorable"],
      allowedAs: ["delete"],
      help: "What taking a record out of the trash does, or false to remove the operation.",
    },
    route: { method: "POST", endsInName: true },
    replies: ["updated", "record"],
    called: "An action",
    summarise: (noun): string => `Takes one ${noun} out of the trash, with what was deleted with it.`,
  },
  purge: {
    facts: {
      writes: true,
      target: "one",
      finds: "trashed",
      takes: "input",
      does: "removes",
      output: "record",
      errors: ["invalid_state", "still_referenced"],
    },
    standard: {
      givenTo: ["trash"],
      allowedAs: ["delete"],
      help: "What removing a record from the trash for good does, or false to leave that to its time.",
    },
    route: { method: "POST", endsInName: true },
    replies: ["deleted"],
    called: "A delete",
    summarise: (noun): string => `Removes one ${noun} from the trash for good.`,
  },
  erase: {
    facts: {
      writes: true,
      target: "one",
      finds: "any",
      erases: true,
      takes: "input",
      does: "changes",
      output: "record",
      errors: [],
    },
    standard: {
      givenTo: ["personal"],
      allowedAs: ["delete"],
      help: "What erasing a record's personal values does besides, or false to remove the operation.",
    },
    route: { method: "POST", endsInName: true },
    replies: ["updated", "record"],
    called: "An action",
    summarise: (noun): string => `Erases the personal values of one ${noun}, and every copy of them.`,
  },
  disclose: {
    facts: {
      writes: false,
      target: "one",
      finds: "any",
      takes: "nothing",
      does: "nothing",
      output: "value",
      errors: [],
    },
    standard: { givenTo: ["personal"], allowedAs: ["erase", "delete"], help: "false removes the operation." },
    route: { method: "GET", endsInName: true },
    replies: ["result"],
    called: "A read",
    summarise: (noun): string => `Gives all that is held on one ${noun}.`,
  },
  watch: {
    facts: {
      writes: false,
      target: "one",
      takes: "nothing",
      does: "nothing",
      output: "stream",
      errors: ["rate_limited"],
    },
    standard: { givenTo: [], allowedAs: ["get"], help: "Streams the events of one record." },
    route: { method: "GET", endsInName: true },
    replies: ["record"],
    called: "A stream",
    summarise: (noun): string => `Streams the events of one ${noun}.`,
  },
  transition: {
    facts: {
      writes: true,
      target: "one",
      takes: "input",
      does: "changes",
      output: "record",
      errors: ["already_exists"],
    },
    route: { method: "POST", endsInName: true },
    replies: ["updated", "record"],
    called: "An update or transition",
    summarise: (noun, name): string => `Runs ${name} on one ${noun}.`,
  },
  action: {
    facts: {
      writes: true,
      target: "one",
      takes: "input",
      does: "changes",
      output: "record",
      errors: ["already_exists"],
    },
    route: { method: "POST", endsInName: true },
    replies: ["updated", "record"],
    called: "An action",
    summarise: (noun, name): string => `Runs ${name} on one ${noun}.`,
  },
  recover: {
    facts: {
      writes: true,
      target: "one",
      takes: "input",
      does: "changes",
      output: "value",
      errors: ["invalid_state"],
    },
    route: { method: "POST", endsInName: true },
    replies: ["result"],
    called: "An action",
    summarise: (noun): string => `Enables one ${noun}, and sends what it has missed.`,
  },
  serviceAction: {
    facts: { writes: true, target: "none", takes: "input", does: "nothing", output: "value", errors: [] },
    route: { method: "POST", endsInName: true },
    replies: [],
    called: "An action",
    summarise: (_, name): string => `Runs ${name}.`,
  },
  batch: {
    facts: { writes: true, target: "none", takes: "input", does: "nothing", output: "value", errors: [] },
    route: { method: "POST" },
    replies: [],
    called: "A batch",
    summarise: (): string => "Runs several requests.",
  },
  lookup: {
    facts: { writes: false, target: "none", takes: "nothing", does: "nothing", output: "value", errors: [] },
    route: { method: "GET", endsInName: true },
    replies: [],
    called: "A read",
    summarise: (noun): string => `Reads the caller's ${noun}.`,
  },
  stream: {
    facts: {
      writes: false,
      target: "many",
      takes: "filters",
      does: "nothing",
      output: "stream",
      errors: ["rate_limited"],
    },
    route: { method: "GET", endsInName: true },
    replies: ["list"],
    called: "A stream",
    summarise: (): string => "Streams events as they happen.",
  },
} satisfies Record<string, OperationKindEntry>;

export type OperationKind = keyof typeof ENTRIES;

export const OPERATION_KINDS: Readonly<Record<OperationKind, OperationKindEntry>> = ENTRIES;

export function kindOf({ kind }: { readonly kind: OperationKind }): OperationKindEntry {
  return OPERATION_KINDS[kind];
}

/** The kinds that are keys of a resource's `operations`. */
export const STANDARD_KINDS = Object.entries(OPERATION_KINDS).flatMap(([kind, { facts, standard }]) =>
  standard === undefined ? [] : [{ kind: kind as OperationKind, writes: facts.writes, ...standard }],
);

/** Whether it acts by the spec's own rules: the caller neither edits a record nor removes one. */
export function isAction({ takes, does }: Pick<OperationFacts, "takes" | "does">): boolean {
  return takes === "input" && does !== "removes";
}

/** Whether a call may send the record's own fields. */
export function takesFields({ takes }: Pick<OperationFacts, "takes">): boolean {
  return takes === "fields" || takes === "patch";
}

/** Who may run an operation of the directory: anyone, a person who is logged in, or whoever runs the platform. */
export type Realm = "open" | "session" | "operator";
