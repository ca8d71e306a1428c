/**
 * Restricts an agent to the limits of another definition: those of a skill, or those that the user set and that a
 * project's override must not loosen.
 */
import { isAbsolute } from "node:path";
import { intersectNetworkAccess, intersectPaths, stricterSandboxMode } from "../../domain/sandbox.ts";
import { intersectToolLists } from "../../domain/tool-patterns.ts";
import { type Agent, NUMERIC_LIMIT_KEYS } from "../agent.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";
import { lowerNumericLimit, stricterPermissionMode } from "../reading/draft.ts";

/** Whether an agent has a tool list, denied tools, permission rules, hooks or a restricted set of extensions. */
export const hasToolRestrictions = ({ tools, deniedTools, ruleSets, hooks, extensionChoices }: Agent): boolean =>
	tools !== undefined || [deniedTools, ruleSets, hooks, extensionChoices].some(({ length }) => length > 0);

/**
 * Returns `agent` with every limit of `ceiling` applied too. A property changes only where `ceiling` is stricter, so
 * comparing the result with `agent` shows what was overruled.
 */
export function narrowAgentPermissions(agent: Agent, ceiling: Agent): Agent {
	// An extension that `ceiling` asks for may guard tool calls, so the agent's own choice must not exclude it.
	const asksForExtensions =
		ceiling.extensionPaths.length > 0 || ceiling.extensionChoices.some(({ only }) => only?.length);
	const narrowed: Agent = {
		...agent,
		tools: intersectToolLists(agent.tools, ceiling.tools),
		deniedTools: union(agent.deniedTools, ceiling.deniedTools),
		ruleSets: union(agent.ruleSets, ceiling.ruleSets),
		hooks: union(agent.hooks, ceiling.hooks),
		extensionChoices: asksForExtensions
			? ceiling.extensionChoices
			: union(agent.extensionChoices, ceiling.extensionChoices),
		extensionPaths: union(agent.extensionPaths, ceiling.extensionPaths),
		permissionMode: stricterPermissionMode(agent.permissionMode, ceiling.permissionMode),
		canDelegate: agent.canDelegate && ceiling.canDelegate,
		isCoordinator: agent.isCoordinator && (ceiling.isCoordinator || !hasToolRestrictions(ceiling)),
		isForPersonOnly: ceiling.isForPersonOnly || agent.isForPersonOnly,
		worktree: agent.worktree || ceiling.worktree,
		keepProcesses: agent.keepProcesses && ceiling.keepProcesses !== false,
		skills: ceiling.skills
			? (agent.skills?.filter((skill) => ceiling.skills?.includes(skill)) ?? ceiling.skills)
			: agent.skills,
		contextFiles: agent.contextFiles && (ceiling.contextFiles === true ? agent.contextFiles : ceiling.contextFiles),
		memory: ceiling.origins.some(({ key }) => normalizeFieldKey(key) === "memory") ? ceiling.memory : agent.memory,
		check: ceiling.check ?? agent.check,
		sandbox: stricterSandboxMode(agent.sandbox, ceiling.sandbox),
		isSandboxOptional: ceiling.sandbox ? ceiling.isSandboxOptional && agent.isSandboxOptional : agent.isSandboxOptional,
		network:
			ceiling.sandbox && agent.network ? intersectNetworkAccess(agent.network, ceiling.network ?? []) : agent.network,
		writable:
			ceiling.sandbox && agent.writable ? intersectWritable(agent.writable, ceiling.writable ?? []) : agent.writable,
		unixSockets: ceiling.sandbox ? agent.unixSockets && ceiling.unixSockets === true : agent.unixSockets,
		env: ceiling.env ? { ...agent.env, ...ceiling.env } : agent.env,
		runOn: ceiling.runOn ?? agent.runOn,
		...(ceiling.insistsOnModel && { insistsOnModel: true, models: ceiling.models }),
	};
	for (const cap of NUMERIC_LIMIT_KEYS) lowerNumericLimit(narrowed, cap, ceiling[cap]);
	return narrowed;
}

/** The paths that both `writable` fields allow. A relative path is compared only with other relative paths. */
function intersectWritable(a: string[], b: string[]): string[] {
	return [isAbsolute, (path: string) => !isAbsolute(path)]
		.flatMap((isOfKind) => intersectPaths(a.filter(isOfKind), b.filter(isOfKind)))
		.sort((one, other) => a.indexOf(one) - a.indexOf(other));
}

function union<Item>(first: Item[], second: Item[]): Item[] {
	const present = new Set(first.map((item) => JSON.stringify(item)));
	return [...first, ...second.filter((item) => !present.has(JSON.stringify(item)))];
}
