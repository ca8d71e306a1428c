import { test } from "vitest";
import { PORTABLE_PASS, runInSandbox } from "./pass.ts";

for (const [name, scenario] of Object.entries(PORTABLE_PASS)) test(name, () => runInSandbox(scenario));
