/**
 * The extension of a short-lived pi process that loads the given extensions, and tells the host over IPC which model
 * providers each of them registers.
 */
import { once } from "node:events";
import { discoverAndLoadExtensions } from "@earendil-works/pi-coding-agent";
import { PACKAGE_ROOT } from "../util/paths.ts";

export default async function (): Promise<void> {
	process.on("disconnect", () => process.exit());
	const paths: string[] = JSON.parse(process.env.PI_SUBAGENT_PROBE ?? "[]");
	// This package's directory is passed as both the project and the agent directory, because pi discovers no other
	// extension there.
	const { runtime } = await discoverAndLoadExtensions(paths, PACKAGE_ROOT, PACKAGE_ROOT);
	process.send?.([
		...runtime.pendingProviderRegistrations.map(({ name, extensionPath }) => [name, extensionPath]),
		...runtime.pendingNativeProviderRegistrations.map(({ provider, extensionPath }) => [provider.id, extensionPath]),
		...runtime.pendingVirtualModelRegistrations.map(({ definition, extensionPath }) => [
			definition.provider,
			extensionPath,
		]),
	]);
	// The probe waits until the host ends it, because pi would start a session if this function returned.
	await once(process, "disconnect");
}
