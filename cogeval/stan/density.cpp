// Serves a Stan model's log density, constants included, over standard input and output.
// Linked to the model's object file. Usage: density FOLDER COUNT SEED, for the data in FOLDER/0.json, 1.json, ...
//
// For each data set it first writes two lines: the unconstrained dimension with the numbers of constrained
// values (parameters, with transformed parameters, with generated quantities), and the names of those values.
// Each request is five int64 (data set, operation, rows, width in, width out) and the rows as doubles; the
// reply is the rows out.
// A row on which the model throws is NaN. The first such error goes to standard error, and all under EXPLAIN.
#include <stan/io/json/json_data.hpp>
#include <stan/model/model_base.hpp>

#include <cstdio>
#include <fstream>
#include <iostream>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

stan::model::model_base& new_model(stan::io::var_context& data, unsigned int seed, std::ostream* messages);

enum Operation {
  DENSITY, UNADJUSTED, CONSTRAINED, EXPLAIN, GRADIENT, UNCONSTRAIN, PARAMETERS, TRANSFORMED, GENERATED
};

static Eigen::VectorXd evaluate(const stan::model::model_base& model, int64_t operation, Eigen::VectorXd x,
                                stan::rng_t& rng) {
  Eigen::VectorXd out(1);
  if (operation == DENSITY) {
    out[0] = model.log_prob_jacobian(x, nullptr);
  } else if (operation == UNADJUSTED) {
    out[0] = model.log_prob(x, nullptr);
  } else if (operation == CONSTRAINED || operation == EXPLAIN) {
    Eigen::VectorXd point;
    model.unconstrain_array(x, point, nullptr);
    out[0] = model.log_prob(point, nullptr);
  } else if (operation == GRADIENT) {
    stan::math::nested_rev_autodiff scope;
    Eigen::Matrix<stan::math::var, -1, 1> point = x;
    stan::math::var value = model.log_prob_jacobian(point, nullptr);
    value.grad();
    out.resize(1 + x.size());
    out << value.val(), point.adj();
  } else if (operation == UNCONSTRAIN) {
    model.unconstrain_array(x, out, nullptr);
  } else {
    model.write_array(rng, x, out, operation >= TRANSFORMED, operation == GENERATED, nullptr);
  }
  return out;
}

static void describe(const stan::model::model_base& model) {
  std::vector<std::string> names;
  std::cout << model.num_params_r();
  for (int level : {PARAMETERS, TRANSFORMED, GENERATED}) {
    names.clear();
    model.constrained_param_names(names, level >= TRANSFORMED, level == GENERATED);
    std::cout << ' ' << names.size();
  }
  std::cout << '\n';
  for (const auto& name : names) std::cout << name << ' ';
  std::cout << std::endl;
}

static void serve(const std::vector<stan::model::model_base*>& models, stan::rng_t rng) {
  bool explained = false;
  int64_t request[5];
  while (std::fread(request, sizeof request, 1, stdin)) {
    const auto [data, operation, rows, width_in, width_out] = request;
    Eigen::MatrixXd in(width_in, rows), out(width_out, rows);
    if (std::fread(in.data(), sizeof(double), in.size(), stdin) != size_t(in.size())) return;
    for (int64_t row = 0; row < rows; ++row) {
      try {
        out.col(row) = evaluate(*models[data], operation, in.col(row), rng);
      } catch (const std::exception& error) {
        if (operation == EXPLAIN) std::cerr << '\f' << row << ' ';
        if (!std::exchange(explained, true) || operation == EXPLAIN) std::cerr << error.what() << std::endl;
        out.col(row).setConstant(NAN);
      }
    }
    std::fwrite(out.data(), sizeof(double), out.size(), stdout);
    std::fflush(stdout);
  }
}

int main(int, char** argv) try {
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
#endif
  const unsigned int seed = std::stoul(argv[3]);
  std::vector<stan::model::model_base*> models;
  for (int k = 0; k < std::stoi(argv[2]); ++k) {
    std::ifstream file(std::string(argv[1]) + '/' + std::to_string(k) + ".json");
    stan::json::json_data data(file);
    models.push_back(&new_model(data, seed, nullptr));
    describe(*models.back());
  }
  serve(models, stan::services::util::create_rng(seed, 1));
} catch (const std::exception& error) {
  std::cerr << error.what() << std::endl;
  return 1;
}
