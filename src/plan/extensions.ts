/** Decides which pi extensions a child loads, from the host's flags and the limits in the run's grant. */
import { existsSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import {
	DefaultPackageManager,
	type ExtensionContext,
	getAgentDir,
	type ResolvedResource,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { Agent, ConsentRequest } from "../agents/agent.ts";
import { extensionNamesOf } from "../agents/fields/extension-names.ts";
import { wouldPiTrustDirectory } from "../agents/sources/trust.ts";
import type { ExtensionFilter, Grant } from "../domain/grant.ts";
import type { ExtensionFlags, ProviderRegistration } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import { CORE_TOOLS } from "../domain/tool-kinds.ts";
import { hostCommandLineFlags, resolvePathOrPackageSource } from "../launch/host-command.ts";
import type { LaunchSpec, ProjectExtension } from "../launch/launch.ts";
import { importSerially } from "../util/lazy.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { BUILT_IN_EXTENSIONS, isVirtualModel } from "../util/pi-workarounds.ts";
import { joinFirstItems } from "../util/text.ts";
import { type CallerContext, knownToolsOf } from "./caller.ts";
import { consentToDropExtensions } from "./consent.ts";

export interface ExtensionPlan {
	/** The extension flags on the child's command line. */
	flags: ExtensionFlags;
	/** Extensions of the host's project that a child in another directory needs, because one may provide its model. */
	projectExtensions: ProjectExtension[];
	/** The extension flags that the child would have if no agent file added or excluded an extension. */
	unrestrictedFlags: ExtensionFlags;
	/** The paths of the extensions that the run's agent, or an ancestor's, adds to those that the user loads anyway. */
	addedPaths: string[];
	/** The approvals that a project's files lack to leave out the user's extensions, which therefore still load. */
	consentsToDrop?: ConsentRequest[];
	/** The tools of the extensions that load for lack of consent. The agent's file does not grant those tools. */
	withheldTools?: string[];
	notes: string[];
}

interface ExtensionInputs {
	agent: Agent;
	grant: Grant;
	models: ModelRef[];
	keys: LaunchSpec["commandKeys"];
	/** The directory that the call is for. For a run in a worktree, `directory` is the original and `cwd` is the copy. */
	directory: string;
	cwd: string;
	trust: boolean | undefined;
	/** True if the child must not discover extensions itself, and so gets the path of each one in `directory`. */
	listsEach: boolean;
}

interface Extension {
	path: string;
	names: string[];
	/** True unless the extension is built into pi, or comes from the project or an agent's file. */
	isUsersOwn?: boolean;
}

export async function planExtensions(caller: CallerContext, run: ExtensionInputs): Promise<ExtensionPlan> {
	const { ctx, job } = caller;
	const { agent, grant, models, directory, cwd, trust, listsEach } = run;
	const inherited = job?.extensionFlags ?? flagsOfHost();
	const providers = models.filter((model) => isFromExtension(ctx, model)).map(({ provider }) => provider);
	const ofProject = providers.length > 0 && !inherited.noExtensions ? await hostProjectExtensions(ctx, cwd, trust) : [];
	const uncopied = ofProject.filter(({ copy }) => !copy || !existsSync(copy)).map(({ path }) => path);
	const unlimited = { ...inherited, sources: [...inherited.sources, ...uncopied] };
	const choices = grant.limits.flatMap(({ extensionChoices }) => extensionChoices);
	const paths = [...new Set(grant.limits.flatMap(({ extensionPaths }) => extensionPaths))];
	const isDiscovered = choices.length === 0 && !listsEach;
	if (isDiscovered && paths.length === 0)
		return { flags: inherited, projectExtensions: ofProject, unrestrictedFlags: unlimited, addedPaths: [], notes: [] };

	const offered = await resolveExtensions(directory, trust ?? wouldPiTrustDirectory(directory), unlimited);
	const brought = paths.filter((path) => !offered.some((one) => isAt(one, path)));
	const missing = brought.find((path) => !existsSync(path));
	if (missing)
		throw new Error(
			`The agent "${agent.name}" needs the extension ${missing}, which is missing. Restore it, or remove it from the agent.`,
		);
	if (isDiscovered)
		return {
			flags: { ...inherited, sources: [...inherited.sources, ...brought] },
			projectExtensions: ofProject,
			unrestrictedFlags: unlimited,
			addedPaths: brought,
			notes: [],
		};

	const candidates = [...offered, ...brought.map((path) => ({ path, names: [] }))];
	const excluded = candidates.filter((one) => !choices.every((choice) => isChosen(one, choice)));
	const mayLoseProvider = providers.length > 0 && excluded.some((one) => offered.includes(one));
	if (mayLoseProvider) unlimited.providers ??= await providersAmong(offered, ctx.cwd, run.keys);
	// A virtual model may route to any provider, so every extension that registers a provider has to be kept.
	const isRouted = models.some(({ provider, id }) => isVirtualModel(ctx.modelRegistry.find(provider, id)));
	const isProvider = ({ path }: Extension): boolean =>
		unlimited.providers?.some(
			([provider, extension]) => (isRouted || providers.includes(provider)) && extension === path,
		) ?? false;
	const unwanted = excluded.filter((one) => !isProvider(one));
	const { kept, ...withoutConsent } = keepUsersExtensions(caller, agent, unwanted, choices);
	const dropped = unwanted.filter((one) => !kept.includes(one));
	rejectLostExtension(agent, dropped);
	const sources = candidates.filter((one) => !dropped.includes(one)).map(({ path }) => path);
	const unknown = agent.extensionChoices
		.flatMap(({ only = [], except }) => [...only, ...except])
		.filter((name) => !candidates.some((one) => isNamed(one, name)));
	const notes = unknown.map((name) => `Its file names the extension "${name}", which is not loaded here.`);
	const keptPaths = kept.map(({ path }) => path);
	if (kept.length > 0)
		notes.push(
			`A project's file leaves out extensions only with consent, given in an interactive pi or by --approve. So these still loaded, without their tools: ${joinFirstItems(keptPaths, 3)}.`,
		);
	return {
		...withoutConsent,
		flags: { ...inherited, sources, noExtensions: true },
		projectExtensions: [],
		unrestrictedFlags: unlimited,
		addedPaths: brought,
		notes,
	};
}

/**
 * Picks, from the `unwanted` extensions, the user's own that only a project's filters exclude, and that the user has
 * not agreed to go without. They stay loaded, because one may be a guard that the project must not switch off.
 */
function keepUsersExtensions(
	caller: CallerContext,
	agent: Agent,
	unwanted: Extension[],
	choices: ExtensionFilter[],
): { kept: Extension[] } & Pick<ExtensionPlan, "consentsToDrop" | "withheldTools"> {
	const isExcludedBy = (file: string | undefined, one: Extension): boolean =>
		choices.some((choice) => choice.projectFile === file && !isChosen(one, choice));
	const atStake = unwanted.filter((one) => one.isUsersOwn && !isExcludedBy(undefined, one));
	const files = [...new Set(choices.flatMap(({ projectFile }) => projectFile ?? []))];
	const consentsToDrop = files.flatMap((file) => {
		const paths = atStake.filter((one) => isExcludedBy(file, one)).map(({ path }) => path);
		return consentToDropExtensions(caller, agent, file, paths) ?? [];
	});
	const approved = files.filter((file) => !consentsToDrop.some(({ path }) => path === file));
	const kept = atStake.filter((one) => !approved.some((file) => isExcludedBy(file, one)));
	// A guard may replace one of pi's own tools, such as `bash`, and the agent keeps that tool.
	const withheldTools = Object.entries(knownToolsOf(caller).extensions)
		.filter(([tool, names]) => !CORE_TOOLS.includes(tool) && kept.some((one) => isSameExtension(one.names, names)))
		.map(([tool]) => tool);
	return { kept, consentsToDrop, withheldTools };
}

/** Compares two extensions by their file's name and their package's, however the package's source was written. */
const isSameExtension = (a: string[], b: string[]): boolean => a[0] === b[0] && a.at(-1) === b.at(-1);

function flagsOfHost(): ExtensionFlags {
	const { extensions = [], noExtensions = false, noMcp = false } = hostCommandLineFlags();
	return { sources: extensions.map(resolvePathOrPackageSource), noExtensions, noMcp };
}

const isFromExtension = ({ modelRegistry }: ExtensionContext, { provider, id }: ModelRef): boolean =>
	modelRegistry.getRegisteredProviderIds().includes(provider) || isVirtualModel(modelRegistry.find(provider, id));

/**
 * Lists the extensions of the host's project for a child that runs in another directory, since one of them may provide
 * the child's model. `copy` is the path at which the child would find the same extension by itself.
 */
async function hostProjectExtensions(
	ctx: ExtensionContext,
	cwd: string,
	trust: boolean | undefined,
): Promise<ProjectExtension[]> {
	if (cwd === ctx.cwd || !ctx.isProjectTrusted()) return [];
	const loadsItsOwn = trust ?? wouldPiTrustDirectory(cwd);
	return (await discoverExtensions(packageManager(ctx.cwd, true)))
		.filter(({ path, metadata }) => metadata.scope === "project" && !isBuiltIn(path))
		.map(({ path }) => ({
			path,
			copy: loadsItsOwn && isInside(path, ctx.cwd) ? join(cwd, relative(ctx.cwd, path)) : undefined,
		}));
}

function packageManager(cwd: string, projectTrusted: boolean): DefaultPackageManager {
	const agentDir = getAgentDir();
	const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted });
	return new DefaultPackageManager({ cwd, agentDir, settingsManager, builtinExtensions: BUILT_IN_EXTENSIONS });
}

const discoverExtensions = async (manager: DefaultPackageManager): Promise<ResolvedResource[]> =>
	(await manager.resolve(async () => "skip")).extensions.filter(({ enabled }) => enabled);

/**
 * Lists the extensions that pi would load in `directory` with these flags, except this one, which every child loads.
 */
async function resolveExtensions(directory: string, isTrusted: boolean, flags: ExtensionFlags): Promise<Extension[]> {
	const manager = packageManager(directory, isTrusted);
	const named = (await manager.resolveExtensionSources(flags.sources, { temporary: true })).extensions;
	return [...named.filter(({ enabled }) => enabled), ...(flags.noExtensions ? [] : await discoverExtensions(manager))]
		.filter(({ path }) => isBuiltIn(path) || !isInside(realPath(path), join(realPath(PACKAGE_ROOT), "src")))
		.map(({ path, metadata }) => ({
			path,
			names: extensionNamesOf({ ...metadata, path }),
			isUsersOwn: metadata.scope !== "project" && !isBuiltIn(path),
		}));
}

const isBuiltIn = (path: string): boolean => path.startsWith("builtin:");
const isAt = ({ path }: Extension, location: string): boolean =>
	!isBuiltIn(path) && isInside(realPath(path), realPath(location));

const isNamed = (extension: Extension, name: string): boolean =>
	extension.names.includes(name.toLowerCase().replace(/^(npm|builtin):|\.[cm]?[jt]s$/g, "")) ||
	(isAbsolute(name) && isAt(extension, name));

/**
 * Whether an extension passes an agent's filter. An `only` list covers just the user's extensions, so one of pi's
 * built-in extensions is excluded only if `except` names it.
 */
function isChosen(extension: Extension, { only, except }: ExtensionFilter): boolean {
	const isAmong = (names: string[]): boolean => names.some((name) => isNamed(extension, name));
	return (!only || isBuiltIn(extension.path) || isAmong(only)) && !isAmong(except);
}

async function providersAmong(
	extensions: Extension[],
	cwd: string,
	keys: ExtensionInputs["keys"],
): Promise<ProviderRegistration[]> {
	const { probeExtensionProviders } = await importSerially(() => import("../launch/providers.ts"));
	return probeExtensionProviders(
		extensions.map(({ path }) => path).filter((path) => !isBuiltIn(path)),
		cwd,
		keys,
	);
}

/**
 * Throws if an inherited limit excludes an extension that the agent's file asks for. That extension may enforce a
 * restriction, so the agent must not run without it.
 */
function rejectLostExtension({ name, extensionChoices, extensionPaths }: Agent, dropped: Extension[]): void {
	const asked = [...extensionPaths, ...extensionChoices.flatMap(({ only = [] }) => only)];
	const lost = dropped.find(
		(one) => asked.some((wanted) => isNamed(one, wanted)) && extensionChoices.every((choice) => isChosen(one, choice)),
	);
	if (lost)
		throw new Error(
			`The agent "${name}" needs the extension ${lost.path}, which its caller may not load. Choose another agent.`,
		);
}
