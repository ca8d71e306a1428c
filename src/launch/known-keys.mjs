// Loaded before pi in a child. pi runs the command of a key such as "!pass show x" before any extension loads, and a
// password manager would ask each time. So a command that the host has just run is answered with what it printed there.
import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";

/** After this the command runs again, as it may print a token that expires. */
const validUntil = performance.now() + 5 * 60_000;

const keys = new Map(Object.entries(JSON.parse(process.env.PI_SUBAGENT_KEYS ?? "{}")));
// The agent's commands must not inherit them.
delete process.env.PI_SUBAGENT_KEYS;

if (keys.size > 0) {
	const { execSync } = childProcess;
	childProcess.execSync = (command, options) =>
		keys.has(command) && performance.now() < validUntil ? keys.get(command) : execSync(command, options);
	syncBuiltinESMExports();
}
