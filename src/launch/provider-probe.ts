/** The extension of a pi that only answers one question: which of some extensions registers which provider. */
import { once } from "node:events";
import { discoverAndLoadExtensions } from "@earendil-works/pi-coding-agent";
import { PACKAGE_ROOT } from "../util/paths.ts";

export default async function (): Promise<void> {
	process.on("disconnect", () => process.exit());
	const paths: string[] = JSON.parse(process.env.PI_SUBAGENT_PROBE ?? "[]");
	// This package's folder stands for the project and the agent dir, as pi discovers no extension there.
	const { runtime } = await discoverAndLoadExtensions(paths, PACKAGE_ROOT, PACKAGE_ROOT);
	process.send?.([
		...runtime.pendingProviderRegistrations.map(({ name, extensionPath }) => [name, extensionPath]),
		...runtime.pendingNativeProviderRegistrations.map(({ provider, extensionPath }) => [provider.id, extensionPath]),
		...runtime.pendingVirtualModelRegistrations.map(({ definition, extensionPath }) => [
			definition.provider,
			extensionPath,
		]),
	]);
	// To return would let pi start a session.
	await once(process, "disconnect");
}
