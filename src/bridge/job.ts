/** Sets the child up for its job. */
import { modelName } from "../domain/model.ts";
import type { Assignment } from "../protocol/messages.ts";
import { load } from "../util/lazy.ts";
import { setRuntimeApiKey } from "../util/pi-workarounds.ts";
import { keepOwnPrompt } from "./context/own-prompt.ts";
import { carryOut } from "./conversation/conversation.ts";
import { keepReceipt } from "./conversation/receipt.ts";
import { acceptSteering } from "./conversation/steering.ts";
import { useExecutor } from "./executor/choose-executor.ts";
import { enforceBudget } from "./guards/budget.ts";
import { guardTheFinish } from "./guards/finish.ts";
import { stopRepeats } from "./guards/repeats.ts";
import { declareWaits } from "./link/declared-waits.ts";
import { reportSession } from "./link/session-reports.ts";
import type { Scope } from "./scope.ts";
import { activateTools, refuseUngrantedTools } from "./tool-set/active-tools.ts";

export async function runJob(scope: Scope, assignment: Assignment): Promise<void> {
	const { pi, ctx, job } = scope;
	const { task, surroundings, lastEntryId, answerFile, needsSetup } = assignment;
	for (const [provider, key] of Object.entries(job.apiKeys)) await setRuntimeApiKey(ctx, provider, key);
	await takeModel(scope);
	reportSession(scope, lastEntryId);
	enforceBudget(scope);
	if (job.repeatLimit > 0) stopRepeats(scope, job.repeatLimit);
	useExecutor(scope);
	if (job.setup && needsSetup) await (await load(() => import("./executor/setup-command.ts"))).setUp(scope, job.setup);
	refuseUngrantedTools(scope);
	await installFeatures(scope, surroundings);
	keepOwnPrompt(scope);
	scope.steps.followTools(pi, job);
	keepReceipt(scope);
	declareWaits(scope);
	await activateTools(scope, lastEntryId !== undefined);
	if (scope.executor.tools.length > 0) (await load(() => import("./guards/outside.ts"))).guardWhatRunsHere(scope);
	await installChecks(scope);
	guardTheFinish(scope);
	acceptSteering(scope);
	await carryOut(scope, task, answerFile);
}

/** An unknown `--model` only makes pi warn, a missing key only makes it print, and an extension may have set another. */
async function takeModel({ pi, ctx, job: { model, thinking } }: Scope): Promise<void> {
	const known = ctx.modelRegistry.find(model.provider, model.id);
	const isSet = ctx.model?.provider === model.provider && ctx.model.id === model.id;
	const wanted = known ?? (isSet ? ctx.model : undefined);
	if (!wanted) throw new Error(`The child's pi does not have the model ${modelName(model)}.`);
	const hasKey =
		ctx.modelRegistry.hasConfiguredAuth(wanted) || (await ctx.modelRegistry.getProviderAuth(model.provider));
	if (!hasKey || !(isSet || (await pi.setModel(wanted)))) {
		throw new Error(
			`No API key for ${model.provider} was found in the child. Log in with /login, or set the provider's variable.`,
		);
	}
	if (!isSet) pi.setThinkingLevel(thinking);
}

/** Each loads only for a job that uses it. The order is that in which they judge a tool call, and a finished agent. */
async function installFeatures(scope: Scope, surroundings: string | undefined): Promise<void> {
	const { job } = scope;
	const { limits } = job.grant;
	if (job.forkedAt !== undefined) (await load(() => import("./context/fork.ts"))).keepHostPrefix(scope, job.forkedAt);
	if (job.contextFiles)
		(await load(() => import("./context/context-files.ts"))).loadNamedContextFiles(scope, job.contextFiles);
	if (job.memory) (await load(() => import("./context/memory.ts"))).provideMemory(scope, job.memory);
	if (job.fallbacks.length > 0) (await load(() => import("./guards/fallback.ts"))).fallBackOnFailure(scope);
	const isGated = limits.some(({ permissionMode, ruleSets }) => permissionMode !== "default" || ruleSets.length > 0);
	if (limits.some(({ hooks }) => hooks.length > 0))
		await (await load(() => import("./guards/hooks.ts"))).runHooks(scope);
	if (job.isolation)
		(await load(() => import("./guards/worktree.ts"))).keepToWorktree(scope, job.isolation, surroundings);
	if (isGated) (await load(() => import("./guards/permissions.ts"))).enforcePermissions(scope);
	if (job.schema) await (await load(() => import("./guards/schema.ts"))).requireSchema(scope, job.schema);
}

/** Call once the tools are active. */
async function installChecks(scope: Scope): Promise<void> {
	const { check, checkOfCall, commandTimeoutMs } = scope.job;
	if (!check && !checkOfCall) return;
	const { requireCheck, vetCheck } = await load(() => import("./guards/check.ts"));
	if (check) requireCheck(scope, check);
	if (checkOfCall && checkOfCall !== check)
		requireCheck(scope, await vetCheck(scope, checkOfCall), commandTimeoutMs && commandTimeoutMs / 1000);
}
