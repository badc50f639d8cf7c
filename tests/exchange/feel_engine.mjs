// Runs DMN files with bpmn.io's reader (dmn-moddle) and its FEEL interpreter (feelin). Only the first-match
// loop is written here. Reads [{xml, rows, decimal}] as JSON, and writes the first decision's result for each row.
import { readFileSync } from "node:fs";
import { DmnModdle } from "dmn-moddle";
import { evaluate, unaryTest } from "feelin";
import { DECIMAL_FUNCTIONS, inDecimals } from "./feel_decimals.mjs";

function value(decision, scope) {
  const context = { ...scope.inputs, ...(scope.decimal && DECIMAL_FUNCTIONS) };
  const text = (element) => (scope.decimal ? inDecimals(element.text) : element.text);
  for (const { requiredDecision } of decision.informationRequirement ?? []) {
    if (requiredDecision) {
      const source = scope.elements[requiredDecision.href.slice(1)];
      if (!scope.known.has(source)) scope.known.set(source, value(source, scope));
      context[source.name] = scope.known.get(source);
    }
  }
  const of = (expression) => evaluate(text(expression), context).value ?? null;
  const logic = decision.decisionLogic;
  if (!logic.rule) return of(logic);
  const subjects = (logic.input ?? []).map((input) => of(input.inputExpression));
  const passes = (entry, place) => unaryTest(text(entry), { ...context, "?": subjects[place] }).value === true;
  const results = logic.rule.find((rule) => (rule.inputEntry ?? []).every(passes))?.outputEntry.map(of) ?? [null];
  return results.length > 1 ? results : results[0];
}

const plain = (each) => (Array.isArray(each) ? each.map(plain) : (each?.toISODate?.() ?? each));
function typed(each) {
  if (each === null || typeof each !== "object") return each;
  if (each.$date) return evaluate(`date("${each.$date}")`).value;
  return Object.fromEntries(Object.entries(each).map(([name, inner]) => [name, typed(inner)]));
}

const answers = [];
for (const { xml, rows, decimal } of JSON.parse(readFileSync(0, "utf8"))) {
  const { rootElement, elementsById: elements, warnings } = await new DmnModdle().fromXML(xml);
  if (warnings.length) throw new Error(warnings[0].message);
  const answer = (row) =>
    plain(value(rootElement.drgElement[0], { inputs: typed(row), decimal, elements, known: new Map() }));
  answers.push(rows.map(answer));
}
process.stdout.write(JSON.stringify(answers));
