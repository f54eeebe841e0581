import { expect, test } from "vitest";
import { readItems } from "../../src/cli/files/read-items.js";
import { saved } from "../support/files.js";

async function read(content, columns = {}, more = {}) {
  const flags = { ignoreOthers: true, column: Object.entries(columns), ...more };
  const { rows, errors, repeats } = await readItems(await saved(content), flags);
  const stocks = Object.fromEntries(rows.map(({ input }) => [input.sku, input.stock]));
  return {
    stocks,
    badRows: [...new Set(errors.map(({ row }) => row))],
    repeats: repeats.map(({ message }) => message),
  };
}

test.each([
  [
    "Shopify's inventory",
    "Handle,SKU,Location,Committed,Available,On hand\nred,MUG-1,Depot,1,4,5\nred,MUG-1,Shop,,not stocked,not stocked",
    { stock: "On hand" },
    { "MUG-1": 5 },
    [3],
  ],
  ["a column that an import would pass over", "SKU,Stock,Available\na,9,4", { stock: "available" }, { a: 4 }, []],
  [
    "Shopify's products",
    'Handle,Body (HTML),Variant SKU,Variant Inventory Qty,Image Src\ntee,"<p class=""a"">Soft,\nwarm</p>",\'0071,4,a.jpg\ntee,,,,b.jpg',
    { sku: "Variant SKU", stock: "Variant Inventory Qty" },
    { "0071": 4 },
    [3],
  ],
  [
    "WooCommerce",
    '\ufeffID,Type,SKU,Name,"In stock?",Stock\n1,variable,sock,Sock,1,\n2,variation,sock-s,"Sock, small",1,8\n3,simple,hat,Hat,0,\'-2',
    {},
    { "sock-s": 8 },
    [2, 4],
  ],
  [
    "Magento",
    'sku,store_view_code,categories,qty,additional_attributes\n24-MB01,,"Gear,Gear/Bags",100.0000,"a=""b"""\n24-MB01,de,,,',
    { stock: "qty" },
    { "24-MB01": 100 },
    [3],
  ],
  [
    "Amazon, which quotes nothing",
    'item-name\tseller-sku\tquantity\tnote\n"Big mug\tM-1\t3\t\nPlate 12"\tP-1\t7\t\n"Best" cup\tC-1\t2\tx\nBy Amazon\tF-1\t\t\n',
    { sku: "seller-sku", stock: "quantity" },
    { "M-1": 3, "P-1": 7, "C-1": 2 },
    [5],
  ],
  ["tabs with quoted line breaks", 'note\tsku\tstock\n"a\nb\tc"\t"x ""y"""\t1\n', {}, { 'x "y"': 1 }, []],
])("%s", async (_, content, columns, stocks, badRows) => {
  expect(await read(content, columns)).toEqual({ stocks, badRows, repeats: [] });
});

test("another encoding is read only when it is named", async () => {
  const gbk = Buffer.from("sku,stock\n\xb2\xe8\xba\xf8-1,4\n", "latin1");
  expect((await readItems(await saved(gbk), {})).errors[0].message).toMatch(/--encoding/);
  expect((await read(gbk, {}, { encoding: "gbk" })).stocks).toEqual({ "茶壶-1": 4 });
});

test("a sku with a row for each warehouse is explained", async () => {
  const { repeats } = await read("source_code,sku,quantity\neast,a,1\nwest,a,2", { stock: "quantity" });
  expect(repeats).toEqual([expect.stringMatching(/Row 2 has "a".*each "source_code", such as "east" and "west"/)]);
});
