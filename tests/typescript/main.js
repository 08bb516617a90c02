import { firstTitles } from "./calls.ts";

console.log(JSON.stringify(await firstTitles(process.argv[2])));
