import type { Words } from "./words.js";

export const fr: Words = {
  situations: {
    draw: [
      "Vous participez au tirage",
      "L’ordre de passage est tiré au sort. Toutes les personnes inscrites avant le tirage ont la même chance.",
    ],
    others_ahead: ["Vous êtes dans la file", "Chacun passe à son tour, dès que les précédents ont terminé."],
    next: ["Vous êtes dans la file", "Ce sera votre tour dès que la boutique pourra vous accueillir."],
    stopped: ["La file est à l’arrêt", "La boutique ne laisse entrer personne pour le moment."],
    in_carts: [
      "Vous êtes dans la file",
      "Tout ce qui reste est dans d’autres paniers. Ce qui n’est pas acheté revient à cette file.",
    ],
    too_few_units: [
      "Vous êtes sur la liste d’attente",
      "Il n’en reste pas assez pour votre commande. Ce qui se libère est d’abord proposé à cette liste.",
    ],
    standby: ["Vous n’avez pas gagné au tirage", "Vous restez en attente de ce que les gagnants ne paieront pas."],
    not_drawn: ["Vous n’avez pas gagné au tirage", "Tout a été vendu."],
    sold_out: ["Épuisé", "Tout a été vendu."],
    paused: ["La vente est suspendue", "Aucun achat n’est possible avant sa reprise."],
    not_open: ["La vente n’a pas encore commencé", "Vous êtes déjà dans la file pour l’ouverture."],
    closed: ["La vente est terminée", "Plus rien n’est en vente."],
    cancelled: ["L’offre a été annulée", "La boutique a retiré ce que vous attendiez."],
    turn: ["C’est votre tour", "Rendez-vous maintenant sur la boutique."],
    hold: ["Votre commande vous est réservée", "Rendez-vous sur la boutique pour la payer."],
    awaiting_payment: ["Votre commande n’est pas encore payée", "Terminez-la sur la boutique avant qu’elle n’expire."],
    bought: ["Votre commande est confirmée", "Vous pouvez fermer cette page."],
    served: ["Vous avez eu votre tour", "Contactez la boutique au sujet de votre commande."],
    turn_expired: [
      "Votre temps est écoulé",
      "Vous n’avez pas commandé pendant votre tour. La boutique peut vous permettre de vous réinscrire.",
    ],
    hold_expired: [
      "Votre commande a expiré",
      "Elle n’a pas été payée à temps. La boutique peut vous permettre de vous réinscrire.",
    ],
    released: ["Votre commande n’est plus réservée", "Elle a été libérée avant le paiement."],
    refunded: [
      "Votre commande a été annulée pour remboursement",
      "Contactez la boutique si l’argent ne vous parvient pas.",
    ],
    refund_due: [
      "Votre paiement n’a pas pu être utilisé",
      "Votre commande ne pouvait plus être honorée. La boutique vous doit un remboursement.",
    ],
    open_to_all: [
      "La vente est ouverte à tous",
      "Vous n’avez plus besoin de faire la queue. Rendez-vous sur la boutique.",
    ],
    next_queue: ["Cette file est terminée", "La vente continue avec une autre file. Inscrivez-vous sur la boutique."],
    queue_ended: ["Cette file est terminée", "Elle a pris fin avant que vous ne puissiez commander."],
    not_served: [
      "Votre commande n’a pas pu être réservée",
      "Vous aviez atteint la limite d’achat, ou l’article a été retiré.",
    ],
    left: ["Vous avez quitté la file", "Si vous revenez, vous aurez un nouveau rang."],
    unknown: [
      "Nous ne vous trouvons pas dans la file",
      "Ce lien est incomplet ou n’est plus valable. Retournez sur la boutique pour rejoindre la file.",
    ],
  },
  finding: "Recherche de votre rang…",
  needsScript: "Cette page a besoin de JavaScript pour afficher votre rang.",
  // "Place" would be read as a seat or a ticket.
  place: "Votre rang dans la file",
  progress: "Votre progression",
  first: "Il n’y a personne devant vous.",
  ahead: "Personnes devant vous\u00a0: {}",
  estimate: "Au rythme actuel, votre attente est d’environ {}.",
  underAMinute: "Au rythme actuel, votre attente est de moins d’une minute.",
  noEstimate: "Nous ne pouvons pas encore estimer l’attente.",
  ifReturned: "Vous restez dans la file, au cas où quelque chose serait remis en vente.",
  drawAt: "Le tirage aura lieu le {}.",
  opensAt: "La vente ouvrira le {}.",
  orderBy: "Commandez avant le {}.",
  payBy: "Payez avant le {}.",
  missedTurn: "Votre tour est passé pendant votre absence. Vous avez gardé votre rang.",
  stay: "Gardez cette page affichée. Elle se met à jour seule, et vous pouvez la recharger. Si vous partez, vous gardez votre rang, mais d’autres peuvent vous dépasser jusqu’à votre retour. Être dans la file ne garantit pas qu’il restera quelque chose.",
  beBack:
    "Cette page se met à jour seule, et vous pouvez la recharger. Votre tour vient même en votre absence, et s’il expire, vous perdez votre rang. Être dans la file ne garantit pas qu’il restera quelque chose.",
  mayClose: "Vous gardez votre rang si vous fermez cette page. Rouvrez le même lien pour la consulter.",
  offline: "La connexion est perdue, ces informations ne sont peut-être plus à jour. Nous réessayons.",
  toShop: "Aller à la boutique",
};
