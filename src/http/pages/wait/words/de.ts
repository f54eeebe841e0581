import type { Words } from "./words.js";

export const de: Words = {
  situations: {
    draw: [
      "Sie nehmen an der Verlosung teil",
      "Die Reihenfolge wird ausgelost. Alle, die sich vorher anmelden, haben dieselbe Chance.",
    ],
    others_ahead: [
      "Sie sind in der Warteschlange",
      "Es geht der Reihe nach, sobald die Personen vor Ihnen fertig sind.",
    ],
    next: ["Sie sind in der Warteschlange", "Sie kommen an die Reihe, sobald der Shop wieder jemanden einlassen kann."],
    stopped: ["Die Warteschlange ist angehalten", "Der Shop lässt im Moment niemanden ein."],
    in_carts: [
      "Sie sind in der Warteschlange",
      "Der Rest liegt in den Warenkörben anderer. Was nicht gekauft wird, geht an diese Warteschlange zurück.",
    ],
    too_few_units: [
      "Sie stehen auf der Warteliste",
      "Für Ihre Bestellung reicht es gerade nicht. Was zurückkommt, wird zuerst dieser Liste angeboten.",
    ],
    standby: ["Sie wurden nicht ausgelost", "Sie können nachrücken, wenn Gewinner nicht bezahlen."],
    not_drawn: ["Sie wurden nicht ausgelost", "Alles ist verkauft."],
    sold_out: ["Ausverkauft", "Alles ist verkauft."],
    paused: ["Der Verkauf ist unterbrochen", "Bis er weitergeht, kann nichts gekauft werden."],
    not_open: ["Der Verkauf hat noch nicht begonnen", "Ihren Platz in der Warteschlange haben Sie schon."],
    closed: ["Der Verkauf ist beendet", "Es wird nichts mehr verkauft."],
    cancelled: ["Das Angebot entfällt", "Der Shop hat zurückgezogen, worauf Sie gewartet haben."],
    turn: ["Sie sind an der Reihe", "Gehen Sie jetzt zum Shop."],
    hold: ["Ihre Bestellung ist für Sie reserviert", "Bezahlen Sie sie im Shop."],
    awaiting_payment: ["Ihre Bestellung ist noch nicht bezahlt", "Schließen Sie sie im Shop ab, bevor sie verfällt."],
    bought: ["Ihre Bestellung ist bestätigt", "Sie können diese Seite schließen."],
    served: ["Sie waren bereits an der Reihe", "Fragen Sie den Shop nach Ihrer Bestellung."],
    turn_expired: [
      "Ihre Zeit ist abgelaufen",
      "Sie haben nicht rechtzeitig bestellt. Vielleicht können Sie sich im Shop erneut anstellen.",
    ],
    hold_expired: [
      "Ihre Bestellung ist verfallen",
      "Sie wurde nicht rechtzeitig bezahlt. Vielleicht können Sie sich im Shop erneut anstellen.",
    ],
    released: ["Ihre Bestellung ist nicht mehr reserviert", "Sie wurde vor der Zahlung freigegeben."],
    refunded: ["Ihre Bestellung wurde zur Erstattung storniert", "Fragen Sie den Shop, falls das Geld nicht ankommt."],
    refund_due: [
      "Ihre Zahlung konnte nicht verwendet werden",
      "Ihre Bestellung war nicht mehr möglich, als sie einging. Der Shop schuldet Ihnen eine Erstattung.",
    ],
    open_to_all: [
      "Der Verkauf ist für alle offen",
      "Sie brauchen keinen Platz in der Warteschlange mehr. Gehen Sie zum Shop.",
    ],
    next_queue: [
      "Diese Warteschlange ist beendet",
      "Der Verkauf geht mit einer anderen Warteschlange weiter. Stellen Sie sich im Shop an.",
    ],
    queue_ended: ["Diese Warteschlange ist beendet", "Sie endete, bevor Sie bestellen konnten."],
    not_served: [
      "Ihre Bestellung konnte nicht reserviert werden",
      "Sie hatten das Kauflimit erreicht, oder der Artikel wurde zurückgezogen.",
    ],
    left: ["Sie haben die Warteschlange verlassen", "Wenn Sie sich erneut anstellen, erhalten Sie einen neuen Platz."],
    unknown: [
      "Wir finden Ihren Platz nicht",
      "Dieser Link ist unvollständig oder nicht mehr gültig. Stellen Sie sich im Shop an.",
    ],
  },
  finding: "Ihr Platz wird gesucht…",
  needsScript: "Diese Seite braucht JavaScript, um Ihren Platz zu zeigen.",
  place: "Ihr Platz in der Reihe",
  progress: "Ihr Fortschritt",
  first: "Niemand ist vor Ihnen.",
  ahead: "Personen vor Ihnen: {}",
  estimate: "Beim aktuellen Tempo warten Sie etwa {}.",
  underAMinute: "Beim aktuellen Tempo warten Sie weniger als eine Minute.",
  noEstimate: "Die Wartezeit lässt sich noch nicht abschätzen.",
  ifReturned: "Sie bleiben in der Reihe, falls etwas zurückgegeben wird.",
  drawAt: "Verlosung: {}.",
  opensAt: "Beginn: {}.",
  orderBy: "Bestellen Sie bis {}.",
  payBy: "Bezahlen Sie bis {}.",
  missedTurn: "Sie waren an der Reihe, während Sie weg waren. Ihren Platz haben Sie behalten.",
  stay: "Lassen Sie diese Seite im Vordergrund. Sie aktualisiert sich selbst, und Neuladen schadet nicht. Wenn Sie gehen, behalten Sie Ihren Platz, aber andere können Sie bis zu Ihrer Rückkehr überholen. Ein Platz garantiert nicht, dass etwas übrig bleibt.",
  beBack:
    "Diese Seite aktualisiert sich selbst, und Neuladen schadet nicht. Sie kommen auch in Abwesenheit an die Reihe und verlieren Ihren Platz, wenn Ihre Zeit abläuft. Ein Platz garantiert nicht, dass etwas übrig bleibt.",
  mayClose: "Sie behalten Ihren Platz, wenn Sie diese Seite schließen. Öffnen Sie denselben Link, um nachzusehen.",
  offline: "Die Verbindung ist unterbrochen, die Anzeige ist vielleicht veraltet. Wir versuchen es weiter.",
  toShop: "Zum Shop",
};
