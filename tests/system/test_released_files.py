"""A released spec or schema never changes. A new version goes in a new file beside it."""

import hashlib

from support import ROOT

RELEASED = {
    "artifacts.v1.toml": "0c01272d6c9b72c8d3729568c0778195d256e14aea67bc3d03817e83fceab6be",
    "budgets.v1.toml": "4f43605d78ebb10ec147bc7d3e9c9841268163f87a832965a41c571a4953b899",
    "columns.v1.toml": "5644d72232c31164bb387e0258c2d034052aee7d8a67b278647e329de78bcc27",
    "protocol.toml": "776d5445fcf1c1078e896b8159060dd07e09fe0ab97c95a1cff79c36dc2ecb37",
    "published.toml": "f2a585d7be0cb5bb8f21f379d4d5d258ce894734b0908f822092dbc6894c2144",
    "tolerances.v1.toml": "8850b51884a6a05029c69cabe62903c025d2ad1348e832bb609688d1301ddf8b",
    "schemas/ablation.v1.json": "078d9d7ea54a33b192a02e0e0b21ed60982ea9671a701267278ff1531fa38fcd",
    "schemas/attempt.v1.json": "5cadb7f20935d4981515f882e1c6b413457cd0d32b9456aa68c4fd41a49a3cb3",
    "schemas/comparison.v1.json": "bb5b15a18fef8d17d26647c09c5626fc36313281f2c9449c1aa207214e4ad01d",
    "schemas/controls.v1.json": "7bd537a1a195cb77f6e83ffdab0656ea43efb430a8a1399ce9522e5061e3ce6a",
    "schemas/import.v1.json": "ef2040f29944a2efd56352f7bb360fd34f89fe2aa9ac4442acc80bfd5eec0d7d",
    "schemas/manifest.v1.json": "caf2a2beaa27bbcd038f7e5786219c8e8b7277fe9f647cd9d506a3e7ae33eafd",
    "schemas/origin.v1.json": "4057c8b7efa9f5e5fb678f52d52702f52e577038176368bc3d482cf9cbc64377",
    "schemas/published.v1.json": "9ac8320edd3fa2ea3b94c15bc3a59981e00f4cf4065aa495b23d9d313e1848bf",
    "schemas/receipt.v1.json": "b601610927030aeba20f1532a8a117beb492448d02c8e2320fad5ab1971d4121",
    "schemas/registration.v1.json": "ceb0dcda6a8d3cffd59cb48ca030c300b7c329bc0977b5f55b88a09622832bff",
    "schemas/screens.v1.json": "6a061787dbc5a0707768fcc786a76da0b61154abc5d037cfdb9bb358d8fc0fce",
}


def test_released_files_keep_their_bytes():
    found = {name: hashlib.sha256((ROOT / "shared_specs" / name).read_bytes()).hexdigest() for name in RELEASED}
    assert found == RELEASED
