const [WIDTH, LABELS, ROW] = [800, 340, 28];

/** A bar for each `{ title, value }`, as SVG. */
export function barChart(heading, bars) {
  const scale = (WIDTH - LABELS - 70) / Math.max(...bars.map((bar) => bar.value));
  const rows = bars.map(({ title, value }, index) => {
    const [top, length] = [ROW * (index + 1.4), Math.round(value * scale)];
    const colour = title.startsWith("Stockgate") ? "#1a66c2" : "#9aa4af";
    return `<text x="${LABELS - 10}" y="${top + 15}" text-anchor="end">${title}</text>
<rect x="${LABELS}" y="${top}" width="${length}" height="20" fill="${colour}"/>
<text x="${LABELS + length + 6}" y="${top + 15}">${Math.round(value).toLocaleString("en-US")}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${ROW * (bars.length + 2)}" font-family="sans-serif" font-size="13">
<title>${heading}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="${LABELS}" y="24" font-weight="bold">${heading}</text>
${rows.join("\n")}
</svg>
`;
}
