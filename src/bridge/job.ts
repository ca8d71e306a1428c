/** Sets the child up for its job, hands the task to pi, and reports how it ended. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { modelName } from "../domain/model.ts";
import { type Ending, PARTIAL_KEPT } from "../domain/status.ts";
import type { Assignment } from "../protocol/messages.ts";
import { fitResult } from "../store/long-text.ts";
import { load } from "../util/lazy.ts";
import { promptAndSettle, setRuntimeApiKey } from "../util/pi-workarounds.ts";
import { clip } from "../util/text.ts";
import { enforceBudget } from "./guards/budget.ts";
import { flawOf, guardTheFinish, textOf } from "./guards/finish.ts";
import type { Scope } from "./scope.ts";
import { reportSession } from "./session-reports.ts";
import { acceptSteering } from "./steering.ts";
import { activateTools, refuseUngrantedTools } from "./tools.ts";

const START_TIMEOUT_MS = 30_000;

export async function runJob(scope: Scope, { task, surroundings, lastEntryId, answerFile }: Assignment): Promise<void> {
	const { pi, ctx, link, job, executor } = scope;
	for (const [provider, key] of Object.entries(job.apiKeys)) await setRuntimeApiKey(ctx, provider, key);
	await checkModel(scope);
	reportSession(scope, lastEntryId);
	enforceBudget(scope);
	refuseUngrantedTools(scope);
	for (const tool of executor.tools) pi.registerTool(tool);
	await installFeatures(scope, surroundings);
	scope.steps.followTools(pi, job);
	await activateTools(scope, lastEntryId !== undefined);
	guardTheFinish(scope);
	acceptSteering(scope);

	// Only messages of this run count, so a resume can never return the answer before it.
	let last: AssistantMessage | undefined;
	let writing: AssistantMessage | undefined;
	let lastText = "";
	link.partialOutput = () => clip((writing && textOf(writing)) || lastText, PARTIAL_KEPT);
	pi.on("message_update", ({ message }) => {
		if (message.role === "assistant") writing = message;
	});
	pi.on("message_end", ({ message }) => {
		if (message.role !== "assistant" || (scope.ending && message.stopReason === "aborted")) return;
		last = message;
		lastText = textOf(message) || lastText;
	});
	pi.on("agent_settled", async ({ aborted }) => {
		const ending = scope.ending ?? judge(scope, last, aborted);
		// Whoever sent the signal knows the cause, and a host that did not reads it from the exit code.
		if (link.hasSettled || (link.isToldToEnd && ending.status === "interrupted")) return;
		const data = ending.status === "completed" ? scope.data : undefined;
		await link.settle({ ending, output: fitResult(lastText, answerFile), data });
	});

	if (!(await promptAndSettle(pi, ctx, START_TIMEOUT_MS, () => pi.sendUserMessage(task)))) {
		throw new Error("pi did not start on the task. An extension may have taken it as input.");
	}
}

/** An unknown `--model` only makes pi warn, and a missing key only makes it print. */
async function checkModel({ ctx, job: { model } }: Scope): Promise<void> {
	const known = ctx.modelRegistry.find(model.provider, model.id);
	if (ctx.model?.provider !== model.provider || ctx.model.id !== model.id) {
		throw new Error(`The child's pi does not have the model ${modelName(model)}.`);
	}
	if (
		!ctx.modelRegistry.hasConfiguredAuth(known ?? ctx.model) &&
		!(await ctx.modelRegistry.getProviderAuth(model.provider))
	) {
		throw new Error(
			`No API key for ${model.provider} was found in the child. Log in with /login, or set the provider's variable.`,
		);
	}
}

/** Each loads only for a job that uses it. The order is that in which they judge a tool call, and a finished agent. */
async function installFeatures(scope: Scope, surroundings: string | undefined): Promise<void> {
	const { job } = scope;
	const { limits } = job.grant;
	if (job.forkedAt !== undefined) (await load(() => import("./fork.ts"))).keepHostPrefix(scope, job.forkedAt);
	if (job.contextFiles) (await load(() => import("./context-files.ts"))).loadNamedContextFiles(scope, job.contextFiles);
	if (job.memory) (await load(() => import("./memory.ts"))).provideMemory(scope, job.memory);
	if (job.fallbacks.length > 0) (await load(() => import("./guards/fallback.ts"))).fallBackOnFailure(scope);
	const isGated = limits.some(({ permissionMode, ruleSets }) => permissionMode !== "default" || ruleSets.length > 0);
	if (limits.some(({ hooks }) => hooks.length > 0))
		await (await load(() => import("./guards/hooks.ts"))).runHooks(scope);
	if (job.isolation) (await load(() => import("./worktree.ts"))).keepToWorktree(scope, job.isolation, surroundings);
	if (isGated) (await load(() => import("./guards/permissions.ts"))).enforcePermissions(scope);
	if (job.schema) await (await load(() => import("./guards/schema.ts"))).requireSchema(scope, job.schema);
	if (job.check) (await load(() => import("./guards/check.ts"))).requireCheck(scope, job.check);
}

function judge({ finishGuards, vetted }: Scope, last: AssistantMessage | undefined, aborted: boolean): Ending {
	if (aborted || last?.stopReason === "aborted")
		return { status: "interrupted", cause: "Something other than the host aborted it." };
	const unvetted =
		finishGuards.length > 0 && vetted !== last?.timestamp
			? "It ended before its check, schema or hooks had passed its answer."
			: undefined;
	const cause = last ? (flawOf(last) ?? unvetted) : "The model was never called.";
	return cause === undefined ? { status: "completed" } : { status: "failed", cause };
}
