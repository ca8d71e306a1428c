// Ways to make real pi meet a fault.
import { join } from "node:path";
import { until } from "./sandbox.ts";

/** Installs an extension whose code runs in children only. */
export const inChild = (box, code) =>
	box.write(
		join(box.agentDir, "extensions/fault.js"),
		`export default (pi) => { if (process.env.PI_CURRENT_AGENT_NAME) { ${code} } };`,
	);

/** Installs an extension whose code runs in the top host only. */
export const inHost = (box, code) =>
	box.write(
		join(box.agentDir, "extensions/host-fault.js"),
		`export default (pi) => { if (!process.env.PI_CURRENT_AGENT_NAME) { ${code} } };`,
	);

/** A command prefix under which a file's permissions bind, as they do not for root. */
export const UNPRIVILEGED =
	process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"] : [];

export async function killHost(box, host) {
	host.process.kill("SIGKILL");
	await until(
		() => box.processes().length === 0,
		() => JSON.stringify(box.processes()),
	);
}
