/** The pi that delegates, whether it is the one that the person started or a child. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { KnownTools } from "../agents/agent.ts";
import { hostArguments } from "../child/host-command.ts";
import type { JsonObject, Project } from "../domain/job.ts";
import { isMcpTool } from "../domain/tool-kinds.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { Runs } from "./runs.ts";

export interface Host {
	pi: ExtensionAPI;
	/** The way up, in a child. */
	uplink?: Uplink;
	/** Loads the machinery for runs on first use. */
	runs(ctx: ExtensionContext): Promise<Runs>;
}

/** A request for a run, from the model or from the person. */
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

/** A child uses the top host's project, so no `cwd` in a call brings in another directory's agents. */
export function projectOf({ uplink }: Host, ctx: ExtensionContext): Project {
	const approved = hostArguments().projectTrustOverride === true;
	return uplink?.job?.project ?? { cwd: ctx.cwd, trusted: ctx.isProjectTrusted(), approved };
}

export function knownTools({ pi }: Host): KnownTools {
	const { tools, excludeTools, noTools } = hostArguments();
	const isAllowList = tools?.some((name) => !/^[+-]/.test(name));
	const names = pi.getAllTools().map((tool) => tool.name);
	return { names: names.filter((name) => !isMcpTool(name)), complete: !isAllowList && !excludeTools && !noTools };
}
