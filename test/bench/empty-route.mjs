import fastify from "fastify";

const app = fastify().post("/v1/reservations", (_request, reply) => reply.code(201).send({}));
console.log(await app.listen({ host: "127.0.0.1", port: 0 }));
