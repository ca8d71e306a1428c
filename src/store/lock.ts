/**
 * One writer a session. The lock belongs to a live process and not to a span of time, so the session of a host that
 * was killed resumes at once, and that of a host that was suspended is not taken from it.
 */
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { processIdentity } from "../processes/table.ts";
import { once } from "../util/lazy.ts";

const CLAIM = /^lock\.(\d+)\.(\w+)\.(.*)$/;
const machine = once(() => encodeURIComponent(hostname()));
const ownClaim = once(() => `lock.${process.pid}.${processIdentity(process.pid)}.${machine()}`);

/** Returns the way to release it. Throws if someone has it. */
export function lockSession(directory: string, sessionId: string): () => void {
	const refuse = (holder: string): Error =>
		new Error(`The session ${sessionId} is already running ${holder}. Wait for it to end, or stop it.`);
	if (liveClaims(directory).includes(ownClaim())) throw refuse("in this host");

	// Claim first and look second: of two that race, at least one sees the other.
	const claim = join(directory, ownClaim());
	writeFileSync(claim, "", { mode: 0o600 });
	const release = once(() => rmSync(claim, { force: true }));
	const live = liveClaims(directory);
	const other = live.find((name) => name !== ownClaim());
	if (other !== undefined) {
		release();
		const [, pid, , where] = CLAIM.exec(other) ?? [];
		throw refuse(
			where === machine()
				? `in another pi (process ${pid})`
				: `on ${where} (if it is not, delete ${join(directory, other)})`,
		);
	}
	for (const name of claims(directory)) if (!live.includes(name)) rmSync(join(directory, name), { force: true });
	return release;
}

export const isLocked = (directory: string): boolean => liveClaims(directory).length > 0;

const claims = (directory: string): string[] => readdirSync(directory).filter((name) => CLAIM.test(name));

function liveClaims(directory: string): string[] {
	return claims(directory).filter((name) => {
		const [, pid, identity, where] = CLAIM.exec(name) ?? [];
		return where !== machine() || processIdentity(Number(pid)) === identity;
	});
}
