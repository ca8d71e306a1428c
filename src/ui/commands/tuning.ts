/** `/agents model`, `on` and `off`, which write `subagent-isolation.json`. */

import { join } from "node:path";
import { getAgentDir, ModelSelectorComponent } from "@earendil-works/pi-coding-agent";
import { type Agent, OVERRIDES_FILE } from "../../agents/agent.ts";
import { findAgent, findEntry, whyUnusable } from "../../agents/catalog.ts";
import { chooseModel, splitThinking } from "../../agents/models.ts";
import { type Change, changeOverrides, setsField } from "../../agents/overrides/edit-overrides.ts";
import { overridesFor } from "../../agents/overrides/overrides.ts";
import { modelName } from "../../domain/model.ts";
import type { Host } from "../../host/host.ts";
import { catalogOf } from "../../plan/target.ts";
import { attempt } from "../../util/debug.ts";
import { modelRuntimeOf } from "../../util/pi-workarounds.ts";
import { notify } from "../notify.ts";

export async function switchAgent(host: Host, name: string, state: "on" | "off"): Promise<void> {
	if (name === "") throw new Error(`Usage: /agents ${state} <name>`);
	const entry = findEntry(catalogOf(host), name);
	if (entry.kind === (state === "on" ? "agent" : "disabled")) return notify(host, `${name} is already ${state}.`);
	const files = await save(host, name, { key: "disabled", value: state === "off" });
	const now = findEntry(catalogOf(host), name);
	if (now.kind !== "agent" && (state === "on" || now.kind !== "disabled"))
		throw new Error(`Saved in ${files}, but ${name} cannot run. ${whyUnusable(now)}`);
	notify(host, `${name} is ${state}. Saved in ${files}`);
}

/** @param written Without it, the person picks one. `reset` goes back to the model of the agent's file. */
export async function chooseAgentModel(host: Host, name: string, written?: string): Promise<void> {
	const { ctx } = host;
	if (name === "" || (!written && ctx.mode !== "tui"))
		throw new Error("Usage: /agents model <name> <provider/id|reset>");
	const agent = findAgent(catalogOf(host), name);
	if (!written) notify(host, `Choose the model of the agent ${agent.name}. Your own stays as it is.`);
	const model = written ?? (await pickModel(host, agent));
	if (model === undefined) return;
	if (model !== "reset") {
		const { notes } = chooseModel(ctx, { ...agent, insistsOnModel: false }, model, true);
		if (notes.length > 0) throw new Error(`No model matches "${model}". Choose one from \`pi --list-models\`.`);
	}
	const files = await save(host, name, { key: "model", value: model === "reset" ? null : model });
	const chosen = chooseModel(ctx, findAgent(catalogOf(host), name));
	notify(
		host,
		`${name} now runs on ${modelName(chosen.model)}${splitThinking(model).thinking ? ` (thinking ${chosen.thinking})` : ""}. Saved in ${files}`,
	);
}

function pickModel({ ctx }: Host, agent: Agent): Promise<string | undefined> {
	const { provider = "", id = "" } = attempt("finding an agent's model", () => chooseModel(ctx, agent).model) ?? {};
	const [current, runtime] = [ctx.modelRegistry.find(provider, id), modelRuntimeOf(ctx)];
	return ctx.ui.custom(
		(tui, _theme, _keys, done) =>
			new ModelSelectorComponent(
				tui,
				current,
				runtime,
				ctx.scopedModels,
				(model) => done(modelName(model)),
				() => done(undefined),
			),
	);
}

/** Writes where the field is set now, since a project's entry would overrule yours. Resolves with the files, as text. */
async function save(host: Host, name: string, change: Change): Promise<string> {
	const catalog = catalogOf(host);
	const names = catalog.namesOf(findEntry(catalog, name));
	const setting = overridesFor(catalog.listing.overrides, names).layers.filter(({ values }) =>
		setsField(values, change),
	);
	const own = join(getAgentDir(), OVERRIDES_FILE);
	const paths = [...new Set(setting.map(({ path }) => path))];
	// What you turn off stays off, whatever a project says.
	const files =
		change.value === true || paths.length === 0
			? [own]
			: change.key === "model" && change.value
				? paths.slice(-1)
				: paths;
	for (const file of files) await changeOverrides(file, names, change);
	return files.join(" and ");
}
