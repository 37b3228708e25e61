// Loaded before a server. Puts its clock ahead by the milliseconds in a file, which the test replaces as it goes.
import { readFileSync } from "node:fs";

const real = Date.now;
Date.now = () => real() + Number(readFileSync(process.env.CLOCK_FILE, "utf8"));
