import { testToolchain } from "./matrix.ts";

for (const name of ["npm", "pnpm"]) testToolchain(name);
