import type { PoolOptions } from "mysql2";
import { StoreFailure } from "../../ledger/failure.js";
import { Connections, type MysqlServer, type Profile } from "./connections.js";
import { Group } from "./group.js";
import type { Session } from "./session.js";
import { MEMBERS } from "./target.js";

/** As `Connections`, to whichever member of a replication group is its primary. */
export class GroupConnections {
  private readonly group: Group;
  private readonly byMember: Connections[];
  private readonly stopListening: () => Promise<void>;

  constructor(
    readonly server: MysqlServer,
    size: number,
    profile: Profile,
  ) {
    this.group = Group.of(server.options[MEMBERS] as readonly PoolOptions[]);
    this.byMember = server.members.map((member) => new Connections(member, size, profile));
    // Work on a frozen primary would otherwise wait out its deadline, while the next one is ready.
    this.stopListening = this.group.listen((former) =>
      this.byMember[former]?.interrupt(new StoreFailure("connection", "The server is no longer its group's primary.")),
    );
  }

  async lend<Result>(timeoutMs: number, work: (session: Session) => Promise<Result>): Promise<Result> {
    return (this.byMember[await this.group.findPrimary()] as Connections).lend(timeoutMs, work);
  }

  async close(): Promise<void> {
    await Promise.all([this.stopListening(), ...this.byMember.map((connections) => connections.close())]);
  }
}
