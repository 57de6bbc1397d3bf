"""The code in the demo's projects, before and after the agents' edits."""

CONVERT_BEFORE = """\
def invoice_total(lines, rate):
    return sum(round(line.amount * rate, 2) for line in lines)
"""
CONVERT = """\
from decimal import ROUND_HALF_EVEN, Decimal

CENT = Decimal("0.01")


def invoice_total(lines, rate):
    exact = sum(line.amount * rate for line in lines)
    return exact.quantize(CENT, ROUND_HALF_EVEN)
"""
CLIENT_BEFORE = """\
def fetch_rates(client, base):
    return client.get("/latest", params={"base": base}).json()["rates"]
"""
CLIENT = """\
TIMEOUT_SECONDS = 5


def fetch_rates(client, base):
    response = client.get("/latest", params={"base": base}, timeout=TIMEOUT_SECONDS)
    return response.raise_for_status().json()["rates"]
"""
CLIENT_TEST = """\
def test_a_slow_provider_times_out(slow_client):
    with pytest.raises(httpx.ReadTimeout):
        fetch_rates(slow_client, "EUR")
"""
WISHLIST = """\
export const wishlist = new Set<string>(JSON.parse(localStorage.wishlist ?? "[]"));

export function toggle(sku: string) {
  if (!wishlist.delete(sku)) wishlist.add(sku);
  localStorage.wishlist = JSON.stringify([...wishlist]);
}
"""
BACKUP_BEFORE = 'pg_dump shop | zstd > "backups/$(date +%F).sql.zst"\n'
BACKUP = 'pg_dump shop | zstd | age -R recipients.txt > "backups/$(date +%F).sql.zst.age"\n'
PLOT = """\
export function LatencyPlot({ samples }: Props) {
  return <LinePlot data={samples} series={["p50", "p95"]} scale="log" />;
}
"""
REDIRECTS = '[[redirects]]\nfrom = "/guide/*"\nto = "/v2/guide/:splat"\nstatus = 301\n'
SITE_BEFORE = 'export default { base: "/" };\n'
SITE = 'export default { base: "/v2/" };\n'
BUILD_BEFORE = "cache:\n  path: .gradle\n  key: gradle-$COMMIT\n"
BUILD = "cache:\n  path: .gradle\n  key: gradle-{{ checksum gradle.lockfile }}\n"
