// The extensions under comparison, and the call that each one takes.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PI_PACKAGE, ROOT } from "../test/support/sandbox.ts";

const FOLDER = join(import.meta.dirname, ".peers");
const VERSIONS = { "pi-subagents": "0.88.1", "@tintinweb/pi-subagents": "0.19.0" };

export function installPeers() {
	if (Object.keys(VERSIONS).every((name) => existsSync(join(FOLDER, "node_modules", name)))) return;
	mkdirSync(FOLDER, { recursive: true });
	writeFileSync(join(FOLDER, "package.json"), JSON.stringify({ private: true, dependencies: VERSIONS }));
	execFileSync("npm", ["install", "--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund"], {
		cwd: FOLDER,
		stdio: ["ignore", 2, 2],
	});
}

export const OURS = {
	name: "pi-subagent-isolation",
	source: ROOT,
	call: (agent, task) => ({ name: "subagent", args: { agent, task } }),
};
export const EXAMPLE = {
	...OURS,
	name: "pi's example",
	source: join(PI_PACKAGE, "examples", "extensions", "subagent", "index.ts"),
};
export const CONTENDERS = [
	OURS,
	EXAMPLE,
	{
		name: `pi-subagents ${VERSIONS["pi-subagents"]}`,
		source: join(FOLDER, "node_modules", "pi-subagents"),
		call: (agent, task) => ({ name: "subagent", args: { agent, async: false, task } }),
	},
	{
		name: `@tintinweb/pi-subagents ${VERSIONS["@tintinweb/pi-subagents"]}`,
		source: join(FOLDER, "node_modules", "@tintinweb", "pi-subagents"),
		call: (agent, prompt) => ({
			name: "Agent",
			args: { subagent_type: agent, description: "Benchmark", run_in_background: false, prompt },
		}),
	},
];
