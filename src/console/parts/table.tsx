import type { ComponentChildren, VNode } from "preact";
import { Empty } from "./card.js";

export type Column<Row> = [title: string, cell: (row: Row) => ComponentChildren, align?: "number"];

type Props<Row> = { rows: readonly Row[]; columns: Column<Row>[]; empty?: string };

/** For what is only read. On a narrow screen each row becomes a block of labelled cells, so that none is hidden. */
export function Table<Row>({ rows, columns, empty }: Props<Row>): VNode | null {
  if (rows.length === 0) return empty ? <Empty>{empty}</Empty> : null;
  return (
    <table>
      <thead>
        <tr>
          {columns.map(([title, , align]) => (
            <th key={title} class={align}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={index}>
            {columns.map(([title, cell, align]) => (
              <td key={title} class={align} data-title={title}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
