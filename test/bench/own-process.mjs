// Runs one design of a plain JavaScript module on a new gateway, and reports its figures with the process's memory.
const { build, urls, load, file, name } = JSON.parse(process.env.BENCH_TASK);
const { createGateway, migrate } = await import(`${build}/dist/index.js`);
await migrate(urls);
const gateway = await createGateway(urls);
const figures = await (await import(file))[name](gateway, load, urls).finally(() => gateway.close());
process.send({ ...figures, peakMegabytes: process.resourceUsage().maxRSS / 1024 }, () => process.disconnect());
