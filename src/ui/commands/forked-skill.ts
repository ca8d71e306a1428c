/**
 * Runs a skill whose frontmatter has `context: fork` in a subagent, so that only the skill's result enters the host's
 * conversation.
 */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { findForkedSkill } from "../../agents/skills/forked.ts";
import type { Host } from "../../host/host.ts";
import { importSerially } from "../../util/lazy.ts";

/**
 * If the input is `/skill:name args` for a skill with `context: fork`, returns a function that runs the skill in a
 * subagent. Returns undefined for any other input, which pi then handles as usual.
 */
export function forkedSkillRunnerOf(pi: ExtensionAPI, input: string): ((host: Host) => Promise<void>) | undefined {
	const [, name = "", request = ""] = /^\/skill:(\S+)\s*(.*)$/s.exec(input) ?? [];
	try {
		if (!findForkedSkill(pi, name)) return undefined;
	} catch (error) {
		// If the error reached pi, it would run the skill in the host, without the skill's limits.
		return () => Promise.reject(error);
	}
	return async (host) => {
		const { startBackgroundRunForUser } = await importSerially(() => import("../messages.ts"));
		await startBackgroundRunForUser(host, { agent: `skill:${name}`, task: request, description: input });
	};
}
