import { testToolchain } from "./matrix.ts";

for (const name of ["pip", "uv"]) testToolchain(name);
