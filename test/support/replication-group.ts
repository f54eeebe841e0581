import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { until } from "../chaos/helpers.js";

/** The manual's settings, and the members talk through MySQL's own port. */
const SETTINGS = [
  "--plugin-load-add=group_replication.so",
  "--gtid-mode=ON",
  "--enforce-gtid-consistency=ON",
  "--report-host=127.0.0.1",
  "--group-replication-start-on-boot=OFF",
  "--group-replication-communication-stack=MYSQL",
  "--group-replication-recovery-get-public-key=ON",
  "--group-replication-consistency=BEFORE_ON_PRIMARY_FAILOVER",
  "--group-replication-member-expel-timeout=0",
  "--group-replication-unreachable-majority-timeout=5",
  "--group-replication-exit-state-action=READ_ONLY",
  "--group-replication-autorejoin-tries=0",
];
const USERS = [0, 1, 2].map((at) => `member${at}`);

/**
 * A member must be known by its own port, so the others reach it at that port of IPv6's loopback, where this listens.
 * The user that logs in tells which member a connection is from.
 */
async function openLink(yard, member, cutOff) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: "127.0.0.1", port: member.port, noDelay: true });
    let from = null;
    const isCut = () => from !== member.user && (cutOff.has(from) || cutOff.has(member.user));
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket) && other.destroy());
      socket.on("data", (bytes) => {
        if (socket === client) from ??= USERS.find((user) => bytes.includes(user));
        if (!from || !isCut()) other.write(bytes);
      });
    }
  });
  await once(server.listen(member.port, "::1"), "listening");
  yard.onClose(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
}

/** A single-primary group of three. `url` lists them all. Without `canCut`, they talk to each other directly. */
export async function startGroup(yard, { canCut = true } = {}) {
  const settings = [...SETTINGS, `--group-replication-group-name=${randomUUID()}`];
  const members = await Promise.all(USERS.map(async (user) => ({ ...(await yard.mysql(settings)), user })));
  const addressOf = ({ port }) => `${canCut ? "[::1]" : "127.0.0.1"}:${port}`;
  const cutOff = new Set();
  for (const member of members) {
    if (canCut) await openLink(yard, member, cutOff);
    member.id = (await member.sql("select @@server_uuid as id"))[0].id;
    await member.sql(`set sql_log_bin = 0; create user ${USERS.map((user) => `${user} identified by 'secret'`)};
      grant replication slave, connection_admin, group_replication_stream on *.* to ${USERS};
      grant select on performance_schema.replication_group_members to shop;
      change replication source to source_user = '${member.user}', source_password = 'secret' for channel 'group_replication_recovery';
      set global group_replication_local_address = '${addressOf(member)}', global group_replication_group_seeds = '${members.map(addressOf)}'`);
  }
  const viewOf = (member) =>
    member.sql(
      "select member_id as id, member_state as state, member_role as role from performance_schema.replication_group_members",
    );
  const join = (member) => member.sql("stop group_replication; start group_replication");
  const untilOnline = (member) =>
    until(
      `${member.user} is online`,
      async () => (await viewOf(member)).some(({ id, state }) => id === member.id && state === "ONLINE"),
      100,
    );

  await members[0].sql(
    "set global group_replication_bootstrap_group = ON; start group_replication; set global group_replication_bootstrap_group = OFF",
  );
  for (const member of members.slice(1)) await join(member);
  await Promise.all(members.map(untilOnline));
  return {
    members,
    cutOff,
    url: `mysql://shop:secret@${members.map(({ port }) => `127.0.0.1:${port}`)}/shop`,
    rejoin: (member) => join(member).then(() => untilOnline(member)),
    /** Resolves with the member that has taken the place of `former`, as soon as that knows so itself. */
    async electionAfter(former) {
      let elected = null;
      await until(
        "another member is the primary",
        async () => {
          for (const member of members.filter((each) => each !== former)) {
            if ((await viewOf(member)).some(({ id, role }) => id === member.id && role === "PRIMARY")) elected = member;
          }
          return elected;
        },
        100,
      );
      return elected;
    },
  };
}
