import { beforeEach, inject } from "vitest";
import { POSTGRES_MISSING } from "./postgres.js";

beforeEach(({ skip }) => skip(inject("postgres") === undefined, POSTGRES_MISSING));
