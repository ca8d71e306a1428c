/** Runs one job in the child: selects the model, installs the tools and guards, and then gives pi the task. */
import { qualifiedModelName } from "../domain/model.ts";
import type { RunAssignment } from "../protocol/messages.ts";
import { importSerially } from "../util/lazy.ts";
import { setRuntimeApiKey } from "../util/pi-workarounds.ts";
import type { BridgeContext } from "./bridge-context.ts";
import { preserveAgentPrompt } from "./context/agent-prompt.ts";
import { runTaskAndReportEnding } from "./conversation/conversation.ts";
import { pauseWhenAsked } from "./conversation/pause.ts";
import { trackReceipt } from "./conversation/receipt.ts";
import { deliverSteeringMessages } from "./conversation/steering.ts";
import { installExecutor } from "./executor/choose-executor.ts";
import { enforceTurnAndToolLimits } from "./guards/budget.ts";
import { installFinishGuards } from "./guards/finish.ts";
import { stopRepeatedToolCalls } from "./guards/repeats.ts";
import { declareCommandTimeouts } from "./link/declared-waits.ts";
import { reportSessionEntries } from "./link/session-reports.ts";
import { handleProviderRefusals } from "./providers/refusals.ts";
import { activateGrantedTools, refuseUngrantedTools } from "./tool-set/active-tools.ts";

const PORTS_ADVICE =
	"The user and other agents run servers on this machine too. Ten ports are yours alone: $PI_SUBAGENT_PORT and the nine after it. Use those for anything that listens.";

const loadChecks = (): Promise<typeof import("./guards/check.ts")> => importSerially(() => import("./guards/check.ts"));

/**
 * Sets the child's pi up for the job and runs the task to its end. The order of the calls matters, because pi runs
 * event handlers in the order in which they were registered.
 */
export async function runJob(bridge: BridgeContext, assignment: RunAssignment): Promise<void> {
	const { pi, ctx, job } = bridge;
	const { task, surroundings, lastEntryId, answerFile, needsSetup } = assignment;
	for (const [provider, key] of Object.entries(job.apiKeys)) await setRuntimeApiKey(ctx, provider, key);
	if (!job.runsOnlyChecks) await selectModel(bridge);
	reportSessionEntries(bridge, lastEntryId);
	enforceTurnAndToolLimits(bridge);
	if (job.repeatLimit > 0) stopRepeatedToolCalls(bridge, job.repeatLimit);
	installExecutor(bridge);
	if (job.maxMemoryMb)
		(await importSerially(() => import("./guards/memory-cap.ts"))).enforceMemoryCap(bridge, job.maxMemoryMb);
	if (job.setup && needsSetup)
		await (await importSerially(() => import("./executor/check-and-setup.ts"))).runSetupCommand(bridge, job.setup);
	refuseUngrantedTools(bridge);
	await installFeatures(bridge, surroundings);
	preserveAgentPrompt(bridge);
	bridge.steps.recordToolCalls(pi, job);
	trackReceipt(bridge);
	declareCommandTimeouts(bridge);
	await activateGrantedTools(bridge, lastEntryId !== undefined);
	if (bridge.executor.tools.length > 0)
		(await importSerially(() => import("./guards/local-tools.ts"))).restrictToolsOutsideExecutor(bridge);
	if (job.runsOnlyChecks) return (await loadChecks()).runChecksAndReportEnding(bridge);
	if (job.check || job.checkOfCall) await (await loadChecks()).requireChecksToPass(bridge);
	installFinishGuards(bridge);
	deliverSteeringMessages(bridge);
	pauseWhenAsked(bridge);
	handleProviderRefusals(bridge);
	await runTaskAndReportEnding(bridge, task, answerFile);
}

/**
 * Switches the child's pi to the job's model, and throws if the model or its API key is missing. pi's flags are not
 * enough: pi only prints a message for an unknown `--model` or a missing key, and an extension may have selected
 * another model.
 */
async function selectModel({ pi, ctx, job: { model, thinking } }: BridgeContext): Promise<void> {
	const known = ctx.modelRegistry.find(model.provider, model.id);
	const isSelected = ctx.model?.provider === model.provider && ctx.model.id === model.id;
	const wanted = known ?? (isSelected ? ctx.model : undefined);
	if (!wanted) throw new Error(`The child's pi does not have the model ${qualifiedModelName(model)}.`);
	const hasKey =
		ctx.modelRegistry.hasConfiguredAuth(wanted) || (await ctx.modelRegistry.getProviderAuth(model.provider));
	if (!hasKey || !(isSelected || (await pi.setModel(wanted)))) {
		throw new Error(
			`No API key for ${model.provider} was found in the child. Log in with /login, or set the provider's variable.`,
		);
	}
	if (!isSelected) pi.setThinkingLevel(thinking);
}

/**
 * Installs the job's optional features, importing each module only if the job uses it. The guards judge a tool call,
 * and the agent's final answer, in the order in which they are installed here.
 */
async function installFeatures(bridge: BridgeContext, surroundings: string | undefined): Promise<void> {
	const { job } = bridge;
	const { limits } = job.grant;
	if (job.forkedAt !== undefined)
		(await importSerially(() => import("./context/fork.ts"))).keepHostPromptPrefix(bridge, job.forkedAt);
	if (job.contextFiles)
		(await importSerially(() => import("./context/context-files.ts"))).loadNamedContextFiles(bridge, job.contextFiles);
	if (job.memory) (await importSerially(() => import("./context/memory.ts"))).installAgentMemory(bridge, job.memory);
	const hasPermissionLimits = limits.some(
		({ permissionMode, ruleSets }) => permissionMode !== "default" || ruleSets.length > 0,
	);
	if (limits.some(({ hooks }) => hooks.length > 0))
		await (await importSerially(() => import("./guards/hooks.ts"))).installAgentHooks(bridge);
	if (job.isolation) {
		const leaks = await (await importSerially(() => import("./guards/leaks.ts"))).reportWorktreeLinksToCheckout(bridge);
		(await importSerially(() => import("./guards/worktree.ts"))).confineEditsToWorktree(
			bridge,
			job.isolation,
			[surroundings, leaks, PORTS_ADVICE].filter(Boolean).join("\n"),
		);
	}
	if (hasPermissionLimits) (await importSerially(() => import("./guards/permissions.ts"))).enforcePermissions(bridge);
	if (job.schema)
		await (await importSerially(() => import("./guards/schema.ts"))).requireAnswerSchema(bridge, job.schema);
}
