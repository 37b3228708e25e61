import type { CreateEffect } from "../../../core/model/effects.js";
import { callOperation, type EffectRunner } from "./common.js";

export const createRunner: EffectRunner<CreateEffect> = { listOf: ({ each }) => each, run: callOperation };
