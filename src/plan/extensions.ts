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
import type { Agent } from "../agents/agent.ts";
import { extensionNamesOf } from "../agents/fields/extension-names.ts";
import { wouldPiTrustDirectory } from "../agents/sources/trust.ts";
import type { ExtensionFilter, Grant } from "../domain/grant.ts";
import type { ExtensionFlags, ProviderRegistration } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import { hostArguments, resolvePathOrPackageSource } from "../launch/host-command.ts";
import type { LaunchSpec, ProjectExtension } from "../launch/launch.ts";
import { importSerially } from "../util/lazy.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { BUILT_IN_EXTENSIONS, isVirtualModel } from "../util/pi-workarounds.ts";
import type { CallerContext } from "./caller.ts";

export interface ExtensionPlan {
	/** The extension flags on the child's command line. */
	flags: ExtensionFlags;
	/** Extensions of the host's project that a child in another directory needs, because one may provide its model. */
	projectExtensions: ProjectExtension[];
	/** The extension flags that the child would have if no agent file added or excluded an extension. */
	unrestrictedFlags: ExtensionFlags;
	/** The paths of the extensions that the run's agent, or an ancestor's, adds to those that the user loads anyway. */
	addedPaths: string[];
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
}

interface Extension {
	path: string;
	names: string[];
}

export async function planExtensions({ ctx, job }: CallerContext, run: ExtensionInputs): Promise<ExtensionPlan> {
	const { agent, grant, models, directory, cwd, trust } = run;
	const inherited = job?.extensionFlags ?? flagsOfHost();
	const providers = models.filter((model) => isFromExtension(ctx, model)).map(({ provider }) => provider);
	const ofProject = providers.length > 0 && !inherited.noExtensions ? await hostProjectExtensions(ctx, cwd, trust) : [];
	const uncopied = ofProject.filter(({ copy }) => !copy || !existsSync(copy)).map(({ path }) => path);
	const unlimited = { ...inherited, sources: [...inherited.sources, ...uncopied] };
	const choices = grant.limits.flatMap(({ extensionChoices }) => extensionChoices);
	const paths = [...new Set(grant.limits.flatMap(({ extensionPaths }) => extensionPaths))];
	if (choices.length === 0 && paths.length === 0)
		return { flags: inherited, projectExtensions: ofProject, unrestrictedFlags: unlimited, addedPaths: [], notes: [] };

	const offered = await resolveExtensions(directory, trust ?? wouldPiTrustDirectory(directory), unlimited);
	const brought = paths.filter((path) => !offered.some((one) => isAt(one, path)));
	const missing = brought.find((path) => !existsSync(path));
	if (missing)
		throw new Error(
			`The agent "${agent.name}" needs the extension ${missing}, which is missing. Restore it, or remove it from the agent.`,
		);
	if (choices.length === 0)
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
	const dropped = excluded.filter((one) => !isProvider(one));
	rejectLostExtension(agent, dropped);
	const sources = candidates.filter((one) => !dropped.includes(one)).map(({ path }) => path);
	const unknown = agent.extensionChoices
		.flatMap(({ only = [], except }) => [...only, ...except])
		.filter((name) => !candidates.some((one) => isNamed(one, name)));
	const notes = unknown.map((name) => `Its file names the extension "${name}", which is not loaded here.`);
	return {
		flags: { ...inherited, sources, noExtensions: true },
		projectExtensions: [],
		unrestrictedFlags: unlimited,
		addedPaths: brought,
		notes,
	};
}

function flagsOfHost(): ExtensionFlags {
	const { extensions = [], noExtensions = false, noMcp = false } = hostArguments();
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
		.map(({ path, metadata }) => ({ path, names: extensionNamesOf({ ...metadata, path }) }));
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
