// Constraints that no parameter declares, in one program that compiles once. `task` picks one.
data {
  int task;
  int k;
  vector[2] rt;
  int likelihood;
}
parameters {
  vector<lower=0, upper=1>[task == 7 ? 7 : task <= 4 ? 2 : 0] p;
  vector<lower=0, upper=min(rt)>[task == 5] delay;
  vector[task == 6] log_rate;
}
transformed parameters {
  vector<lower=0>[task == 1] gap;
  if (task == 1) gap[1] = p[1] - p[2];
  vector[task == 6] rate = exp(log_rate);
  jacobian += sum(log_rate);
}
model {
  if (task == 2 && likelihood) k ~ binomial(10, p[1] + p[2]);
  if (task == 3 && lambert_w0(p[1]) < lambert_w0(p[2])) reject("an order");
  if (task == 1 || task == 3) {
    if (likelihood) k ~ binomial(10, p[1]);
    if (likelihood) 3 ~ binomial(10, p[2]);
  }
  if (task == 4) k ~ poisson(5 * (p[2] > 0.5));
  if (task == 5) {
    delay ~ exponential(2);
    rt - delay[1] ~ exponential(1);
  }
  if (task == 6) {
    rate ~ exponential(1);
    k ~ poisson(rate);
  }
  if (task == 7) {
    for (i in 2 : 7) if (p[i] < p[i - 1]) reject("an order");
    k ~ binomial(10, p[7]);
  }
}
