// npm run bench [-- --rounds N] [-- --only <part>]
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { compare } from "./compare.ts";
import { history } from "./history.ts";
import { installPeers } from "./peers.ts";
import { places } from "./places.ts";
import { recording } from "./recording.ts";
import { scale } from "./scale.ts";
import { keeper, rateLimit } from "./sharing.ts";
import { start } from "./start.ts";
import { archive, worktrees } from "./storage.ts";
import { warmUps } from "./warm-ups.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "15" }, only: { type: "string" } } });
if (!/^[1-9]\d*$/.test(values.rounds))
	throw new Error(`--rounds must be a whole number above 0, but it is "${values.rounds}".`);
const rounds = Number(values.rounds);
const PARTS = {
	compare() {
		installPeers();
		return compare(rounds);
	},
	start() {
		installPeers();
		// A start is short beside the machine's noise, so it is measured more often than a call.
		return start(3 * rounds);
	},
	"warm-ups": () => warmUps(Math.ceil(rounds / 2)),
	scale: () => scale(),
	history: () => history(rounds),
	recording: () => recording(Math.ceil(rounds / 3)),
	places: () => places(Math.ceil(rounds / 3)),
	worktrees: () => worktrees(Math.ceil(rounds / 5)),
	archive: () => archive(),
	keeper: () => keeper(Math.ceil(rounds / 3)),
	limit: () => rateLimit(),
};
if (values.only !== undefined && !Object.hasOwn(PARTS, values.only))
	throw new Error(`--only must be one of ${Object.keys(PARTS).join(", ")}, but it is "${values.only}".`);

console.log(
	`${availableParallelism()} cores of ${cpus()[0].model}, ${process.platform}, Node ${process.version}. The model is scripted.\n`,
);
for (const [name, measure] of Object.entries(PARTS))
	if ((values.only ?? name) === name) console.log(`${await measure()}\n`);
