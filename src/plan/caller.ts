/** A request for a run, and the pi that makes it. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { KnownTools } from "../agents/agent.ts";
import { hostArguments } from "../child/host-command.ts";
import type { Job, JsonObject, Project } from "../domain/job.ts";
import { isMcpTool } from "../domain/tool-kinds.ts";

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
	task: string;
	/** A forked skill's `allowed-tools`, as written. It narrows the agent's own. */
	allowedTools?: unknown;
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

export function knownTools(pi: ExtensionAPI): KnownTools {
	const { tools, excludeTools, noTools } = hostArguments();
	const isAllowList = tools?.some((name) => !/^[+-]/.test(name));
	const names = pi.getAllTools().map((tool) => tool.name);
	return { names: names.filter((name) => !isMcpTool(name)), complete: !isAllowList && !excludeTools && !noTools };
}
