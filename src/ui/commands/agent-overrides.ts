/** The `/agents model`, `/agents on` and `/agents off` commands, which save overrides in `subagent-isolation.json`. */

import { join } from "node:path";
import { getAgentDir, ModelSelectorComponent } from "@earendil-works/pi-coding-agent";
import { AGENT_OVERRIDES_FILE, type Agent } from "../../agents/agent.ts";
import { findAgent, findCatalogEntry, whyAgentIsUnusable } from "../../agents/catalog.ts";
import { chooseModel, splitThinkingSuffix } from "../../agents/models.ts";
import { type AgentOverrideEdit, editOverridesFile, overrideHasField } from "../../agents/overrides/edit-overrides.ts";
import { overridesOfAgent } from "../../agents/overrides/overrides.ts";
import { qualifiedModelName } from "../../domain/model.ts";
import type { Host } from "../../host/host.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { tryOrLog } from "../../util/debug.ts";
import { modelRuntimeOf } from "../../util/pi-workarounds.ts";
import { notifyUser } from "../notify.ts";

export async function turnAgentOnOrOff(host: Host, name: string, state: "on" | "off"): Promise<void> {
	if (name === "") throw new Error(`Usage: /agents ${state} <name>`);
	const entry = findCatalogEntry(agentCatalogOf(host), name);
	if (entry.kind === (state === "on" ? "agent" : "disabled")) return notifyUser(host, `${name} is already ${state}.`);
	const files = await saveOverride(host, name, { key: "disabled", value: state === "off" });
	const updated = findCatalogEntry(agentCatalogOf(host), name);
	if (updated.kind !== "agent" && (state === "on" || updated.kind !== "disabled"))
		throw new Error(`Saved in ${files}, but ${name} cannot run. ${whyAgentIsUnusable(updated)}`);
	notifyUser(host, `${name} is ${state}. Saved in ${files}`);
}

/**
 * Handles `/agents model` by saving the model that an agent runs on.
 * @param requested The model that the user typed, or `reset` to go back to the model in the agent's file. If it is
 * omitted, the user picks a model from pi's model selector.
 */
export async function setAgentModelOverride(host: Host, name: string, requested?: string): Promise<void> {
	const { ctx } = host;
	if (name === "" || (!requested && ctx.mode !== "tui"))
		throw new Error("Usage: /agents model <name> <provider/id|reset>");
	const agent = findAgent(agentCatalogOf(host), name);
	if (!requested) notifyUser(host, `Choose the model of the agent ${agent.name}. Your own stays as it is.`);
	const model = requested ?? (await pickModel(host, agent));
	if (model === undefined) return;
	if (model !== "reset") {
		const { notes } = chooseModel(ctx, { ...agent, insistsOnModel: false }, model, true);
		if (notes.length > 0) throw new Error(`No model matches "${model}". Choose one from \`pi --list-models\`.`);
	}
	const files = await saveOverride(host, name, { key: "model", value: model === "reset" ? null : model });
	const chosen = chooseModel(ctx, findAgent(agentCatalogOf(host), name));
	notifyUser(
		host,
		`${name} now runs on ${qualifiedModelName(chosen.model)}${splitThinkingSuffix(model).thinking ? ` (thinking ${chosen.thinking})` : ""}. Saved in ${files}`,
	);
}

function pickModel({ ctx }: Host, agent: Agent): Promise<string | undefined> {
	const { provider = "", id = "" } = tryOrLog("finding an agent's model", () => chooseModel(ctx, agent).model) ?? {};
	const [current, runtime] = [ctx.modelRegistry.find(provider, id), modelRuntimeOf(ctx)];
	return ctx.ui.custom(
		(tui, _theme, _keys, done) =>
			new ModelSelectorComponent(
				tui,
				current,
				runtime,
				ctx.scopedModels,
				(model) => done(qualifiedModelName(model)),
				() => done(undefined),
			),
	);
}

/**
 * Saves an agent's override in the `subagent-isolation.json` that already sets the field, because a project's override
 * would take precedence over a new one in the user's file. If no file sets the field, the user's file is used. Resolves
 * with the paths written, joined for display.
 */
async function saveOverride(host: Host, name: string, change: AgentOverrideEdit): Promise<string> {
	const catalog = agentCatalogOf(host);
	const names = catalog.namesResolvingTo(findCatalogEntry(catalog, name));
	const layersWithField = overridesOfAgent(catalog.listing.overrides, names).layers.filter(({ values }) =>
		overrideHasField(values, change),
	);
	const userFile = join(getAgentDir(), AGENT_OVERRIDES_FILE);
	const paths = [...new Set(layersWithField.map(({ path }) => path))];
	// Disabling an agent is always saved in the user's file, because a project's override cannot enable it again.
	const files =
		change.value === true || paths.length === 0
			? [userFile]
			: change.key === "model" && change.value
				? paths.slice(-1)
				: paths;
	for (const file of files) await editOverridesFile(file, names, change);
	return files.join(" and ");
}
