/**
 * Which extensions register which providers. pi keeps no record of it, and to load an extension a second time in the
 * host could disturb the copy that runs there, so a pi of its own is asked.
 */
import { once } from "node:events";
import { join } from "node:path";
import { z } from "zod";
import type { Registration } from "../domain/job.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import { atMost } from "../util/waiting.ts";
import { piKnowing } from "./host-command.ts";
import { PiProcess } from "./pi-process.ts";
import { newMarks, spawnMarked } from "./spawn.ts";

const ANSWER_TIMEOUT_MS = 60_000;
const answer = z.array(z.tuple([z.string(), z.string()]));

/** By the extensions that were asked about. `/reload` starts it afresh. */
const answers = new Map<string, Promise<Registration[]>>();

export function providersIn(extensions: string[], cwd: string, keys: Record<string, string>): Promise<Registration[]> {
	const question = JSON.stringify(extensions);
	const asking = answers.get(question) ?? ask(question, cwd, keys);
	answers.set(question, asking);
	asking.catch(() => answers.delete(question));
	return asking;
}

async function ask(question: string, cwd: string, keys: Record<string, string>): Promise<Registration[]> {
	const probe = join(PACKAGE_ROOT, "src", "launch", "provider-probe.ts");
	const args = ["--mode", "json", "--no-session", "--no-approve", "--no-extensions", "-e", probe];
	const { command, variables } = piKnowing(keys);
	const spawned = spawnMarked([...command, ...args], newMarks(), {
		cwd,
		variables: { ...variables, PI_SUBAGENT_PROBE: question },
	});
	const child = new PiProcess(spawned);
	let reply: unknown;
	const replied = once(spawned.subprocess.nodeChildProcess, "message").then(([message]) => {
		reply = message;
	});
	await atMost(ANSWER_TIMEOUT_MS, Promise.race([replied.catch(() => {}), child.exited]));
	const exit = await child.kill();
	const { data } = answer.safeParse(reply);
	if (data) return data;
	const cause =
		"failedToStart" in exit ? exit.failedToStart.message : exit.stderr.trim().slice(-500) || "pi gave no answer";
	throw new Error(`The extension that provides its model could not be found: ${cause}`);
}
