// npm run bench [-- --rounds N] [-- --only compare|scale|history|recording|places]
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { compare } from "./compare.ts";
import { history } from "./history.ts";
import { installPeers } from "./peers.ts";
import { places } from "./places.ts";
import { recording } from "./recording.ts";
import { scale } from "./scale.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "15" }, only: { type: "string" } } });
if (!/^[1-9]\d*$/.test(values.rounds))
	throw new Error(`--rounds must be a whole number above 0, but it is "${values.rounds}".`);
if (![undefined, "compare", "scale", "history", "recording", "places"].includes(values.only))
	throw new Error(`--only must be compare, scale, history, recording or places, but it is "${values.only}".`);

console.log(
	`${availableParallelism()} cores of ${cpus()[0].model}, ${process.platform}, Node ${process.version}. The model is scripted.\n`,
);
const rounds = Number(values.rounds);
const isWanted = (part) => (values.only ?? part) === part;
if (isWanted("compare")) {
	installPeers();
	console.log(`${await compare(rounds)}\n`);
}
if (isWanted("scale")) console.log(`${await scale()}\n`);
if (isWanted("history")) console.log(`${await history(rounds)}\n`);
if (isWanted("recording")) console.log(`${await recording(Math.ceil(rounds / 3))}\n`);
if (isWanted("places")) console.log(await places(Math.ceil(rounds / 3)));
