/** Finds ten free ports for a run, and keeps every other run on the machine from getting them. */
import { randomInt } from "node:crypto";
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { PORTS_PER_RUN } from "../domain/env-values.ts";
import { errorCode } from "../util/text.ts";

/** Linux takes the ports of outgoing connections from 32768 up, and Kubernetes uses those from 30000. */
const [LOWEST_PORT, BLOCK_COUNT, BLOCK_SIZE] = [20_000, 500, 20];

/**
 * Resolves with the first of the ports, or with undefined if none can be had. The claim is a UDP socket on the port
 * after them: the system gives it to one process only, and frees it however that process ends.
 *
 * @param firstBlock Where the search starts. It is random, so that a port seldom goes to the next run at once.
 */
export async function claimPorts(
	firstBlock: number = randomInt(BLOCK_COUNT),
): Promise<{ first: number; release(): void } | undefined> {
	for (let step = 0; step < BLOCK_COUNT; step++) {
		const first = LOWEST_PORT + ((firstBlock + step) % BLOCK_COUNT) * BLOCK_SIZE;
		const claim: Socket = createSocket("udp4").unref();
		const isClaimed = await once(claim.bind(first + PORTS_PER_RUN, "127.0.0.1"), "listening").catch(() => false);
		const ports = Array.from({ length: PORTS_PER_RUN }, (_, index) => first + index);
		if (isClaimed && !(await Promise.all(ports.map(isInUse))).includes(true))
			return { first, release: () => claim.close() };
		claim.close();
	}
	return undefined;
}

/** Only loopback is tried, since listening on every address makes the firewalls of macOS and Windows ask the user. */
async function isInUse(port: number): Promise<boolean> {
	for (const host of ["127.0.0.1", "::1"]) {
		const server = createServer();
		const error: unknown = await once(server.listen(port, host), "listening").catch((cause: unknown) => cause);
		server.close();
		// Windows answers EACCES for a port that Hyper-V has reserved. Any other error means that there is no IPv6.
		if (["EADDRINUSE", "EACCES"].includes(errorCode(error) ?? "")) return true;
	}
	return false;
}
