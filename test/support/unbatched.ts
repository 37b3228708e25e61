// For the "unbatched" project: no behaviour may depend on what a batch holds back or remembers.
import { shortcuts } from "../../src/store/batch.js";

shortcuts.holdBack = false;
