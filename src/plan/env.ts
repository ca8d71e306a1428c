/** Decides what an agent's `env` field needs before a run: approval for hidden variables, and notes on unset ones. */
import type { Agent, ConsentRequest } from "../agents/agent.ts";
import { referencesIn } from "../domain/env-values.ts";
import type { Grant } from "../domain/grant.ts";
import type { HostProject } from "../domain/job.ts";
import { effectiveSandboxOf } from "../domain/sandbox.ts";
import { importSerially } from "../util/lazy.ts";

export async function planEnvField(
	agent: Agent,
	grant: Grant,
	project: HostProject,
): Promise<{ consents: ConsentRequest[]; notes: string[] }> {
	// A remote run's references are expanded on the other machine, so no variable of this one goes there.
	const references = agent.runOn ? [] : referencesIn(agent.env);
	const unset = references.filter(({ name, fallback }) => fallback === undefined && !(name in process.env));
	const notes = [
		...new Set(unset.map(({ name }) => `Its \`env\` refers to ${name}, which is not set, and so is empty.`)),
	];
	if (references.length === 0 || project.approved || !effectiveSandboxOf(grant.limits)) return { consents: [], notes };

	const { isHiddenInSandbox } = await importSerially(() => import("../launch/sandbox.ts"));
	const hidden = [...new Set(references.map(({ name }) => name))].filter(isHiddenInSandbox).sort();
	const path = agent.origins.findLast(({ key }) => /^env$/i.test(key))?.path ?? agent.source.path;
	const consent = { agent: agent.name, path, commands: hidden, revealsVariables: true };
	return { consents: hidden.length > 0 ? [consent] : [], notes };
}
