// FEEL computes in decimals, but feelin in floats. Here feelin's parser finds each operator, which then
// becomes a call that works on exact fractions. A result of up to 15 digits survives being kept as a float.
import { parseExpression } from "feelin";

function fraction(number) {
  const [digits, exponent] = number.toExponential().split("e");
  const power = BigInt(exponent - (digits.split(".")[1] ?? "").length);
  const whole = BigInt(digits.replace(".", ""));
  return power < 0n ? [whole, 10n ** -power] : [whole * 10n ** power, 1n];
}

const nearest = (top, bottom) => (bottom ? Number(`${(top * 10n ** 60n) / bottom}e-60`) : null);
const exact = (operation) => (x, y) =>
  x === null || y === null ? null : nearest(...operation(...fraction(x), ...fraction(y)));

const NAMES = { "+": "exact_sum", "-": "exact_difference", "*": "exact_product", "/": "exact_quotient" };
export const DECIMAL_FUNCTIONS = {
  exact_sum: exact((a, b, c, d) => [a * d + c * b, b * d]),
  exact_difference: exact((a, b, c, d) => [a * d - c * b, b * d]),
  exact_product: exact((a, b, c, d) => [a * c, b * d]),
  exact_quotient: exact((a, b, c, d) => [a * d, b * c]),
  exact_round: exact((a, b, places) => [(2n * a * 10n ** places + (a < 0n ? -b : b)) / (2n * b), 10n ** places]),
};

export function inDecimals(text) {
  function rewritten(node) {
    const { firstChild: left, lastChild: right } = node;
    const sign = node.name === "ArithmeticExpression" && left.name !== "ArithOp" && left.nextSibling;
    if (sign) return `${NAMES[text.slice(sign.from, sign.to)]}(${rewritten(left)}, ${rewritten(right)})`;
    let result = "";
    let at = node.from;
    for (let child = left; child; child = child.nextSibling) {
      result += text.slice(at, child.from) + rewritten(child);
      at = child.to;
    }
    return result + text.slice(at, node.to);
  }
  return rewritten(parseExpression(text).topNode).replaceAll("round half up(", "exact_round(");
}
