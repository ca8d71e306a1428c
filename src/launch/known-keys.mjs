// Loaded before pi in a child, to reuse the API keys that the host got from key commands such as "!pass show x". pi
// runs such a command before any extension loads, and a password manager would prompt for every child. So `execSync` is
// patched to return the host's output for those commands.
import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";

/** The time after which a key command really runs again, because the cached key may be a token that expires. */
const validUntil = performance.now() + 5 * 60_000;

const keys = new Map(Object.entries(JSON.parse(process.env.PI_SUBAGENT_KEYS ?? "{}")));
// The API keys are removed from the environment, so that the agent's commands do not inherit them.
delete process.env.PI_SUBAGENT_KEYS;

if (keys.size > 0) {
	const { execSync } = childProcess;
	childProcess.execSync = (command, options) =>
		keys.has(command) && performance.now() < validUntil ? keys.get(command) : execSync(command, options);
	syncBuiltinESMExports();
}
