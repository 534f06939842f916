// People's coordinates, normal around `centre`. Both forms are the same model: non-centred, `raw` holds
// their normal scores; centred, the coordinates themselves, which is quicker where the data pin them down.
vector people_lp(vector raw, real centre, real spread, int centred) {
  if (centred) {
    target += normal_lpdf(raw | centre, spread);
    return raw;
  }
  target += std_normal_lpdf(raw);
  return centre + spread * raw;
}
