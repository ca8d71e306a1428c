/** A request for a run, and the pi that makes it. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { extensionNames } from "../agents/fields/extension-names.ts";
import type { Job, JsonObject, KnownTools, Project } from "../domain/job.ts";
import { DELEGATION_TOOLS, isMcpTool, MEMORY_TOOL } from "../domain/tool-kinds.ts";
import { hostArguments } from "../launch/host-command.ts";

/** From the model or from the person. */
export interface Call {
	agent?: string;
	sessionId?: string;
	description?: string;
	background?: boolean;
	fork?: boolean;
	worktree?: boolean;
	model?: string;
	cwd?: string;
	schema?: JsonObject;
	check?: string;
	task: string;
	/** The arguments that it had besides these. */
	ignored?: string[];
	/** Those fields of a forked skill that narrow the agent, as written. */
	skillFields?: Record<string, unknown>;
	isByPerson?: boolean;
}

export interface Caller {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	/** Its own job, if it is a child. */
	job?: Job;
}

/** A child uses the top host's project, so no `cwd` in a call brings in another directory's agents. */
export function projectOf({ ctx, job }: Caller): Project {
	const approved = hostArguments().projectTrustOverride === true;
	return job?.project ?? { cwd: ctx.cwd, trusted: ctx.isProjectTrusted(), approved };
}

/** A child adds what it sees to what its host saw, since its own grant hides some tools from it. */
export function knownTools({ pi, job }: Caller): KnownTools {
	const { tools, excludeTools, noTools } = hostArguments();
	const isAllowList = tools?.some((name) => !/^[+-]/.test(name));
	const own = pi.getAllTools().filter(({ name }) => !isMcpTool(name) && name !== MEMORY_TOOL);
	const fromExtensions = own
		.filter(({ name, sourceInfo }) => sourceInfo.source !== "builtin" && !DELEGATION_TOOLS.includes(name))
		.map(({ name, sourceInfo }) => [name, extensionNames(sourceInfo)]);
	return {
		names: [...new Set([...(job?.knownTools.names ?? []), ...own.map(({ name }) => name)])],
		extensions: { ...Object.fromEntries(fromExtensions), ...job?.knownTools.extensions },
		complete: job?.knownTools.complete ?? (!isAllowList && !excludeTools && !noTools),
	};
}
