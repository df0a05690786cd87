import java.util.*;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.*;
import org.apache.spark.graphx.GraphLoader;
import org.apache.spark.graphx.lib.ConnectedComponents;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** The workloads that go round a cached RDD. */
class IterativeJobs {
  static final int ROUNDS = 10, K = 16, GRADIENT_STEPS = 20;
  static final HashPartitioner BY_VERTEX = new HashPartitioner(SparkRunner.PARTS);

  static JavaRDD<String> pagerank(JavaSparkContext sc, String in) {
    JavaPairRDD<Long, long[]> links = neighbours(edges(sc, in));
    JavaPairRDD<Long, Double> ranks = links.mapValues(targets -> 1.0);
    for (int i = 0; i < ROUNDS; i++) {
      ranks = links.join(ranks, BY_VERTEX).values().flatMapToPair(page -> send(page._1, page._2 / page._1.length))
          .reduceByKey(BY_VERTEX, Double::sum).mapValues(sum -> 0.15 + 0.85 * sum);
    }
    return RddJobs.tabbed(ranks);
  }

  /** The same algorithm as Millrace's example: only a vertex whose label has changed passes it on. */
  static JavaRDD<String> components(JavaSparkContext sc, String in) {
    JavaPairRDD<Long, long[]> links = neighbours(edges(sc, in).flatMapToPair(e -> List.of(e, e.swap()).iterator()));
    JavaPairRDD<Long, Tuple2<Long, Boolean>> labels = links.mapPartitionsToPair(vertices -> {
      List<Tuple2<Long, Tuple2<Long, Boolean>>> first = new ArrayList<>();
      vertices.forEachRemaining(v -> first.add(new Tuple2<>(v._1, new Tuple2<>(Arrays.stream(v._2).reduce(v._1, Math::min), true))));
      return first.iterator();
    }, true);
    for (long changed = 1; changed > 0; ) {
      JavaPairRDD<Long, Long> heard = links.join(labels.filter(v -> v._2._2), BY_VERTEX).values()
          .flatMapToPair(v -> send(v._1, v._2._1)).reduceByKey(BY_VERTEX, Math::min);
      JavaPairRDD<Long, Tuple2<Long, Boolean>> next = labels.leftOuterJoin(heard, BY_VERTEX).mapValues(v -> {
        long least = Math.min(v._1._1, v._2.or(Long.MAX_VALUE));
        return new Tuple2<>(least, least < v._1._1);
      }).cache();
      changed = next.filter(v -> v._2._2).count();
      labels.unpersist(false);
      labels = next;
    }
    return RddJobs.tabbed(labels.mapValues(label -> label._1));
  }

  static JavaRDD<String> graphxComponents(JavaSparkContext sc, String in) {
    ClassTag<Object> ints = ClassTag$.MODULE$.Int();
    StorageLevel memory = StorageLevel.MEMORY_ONLY();
    var graph = GraphLoader.edgeListFile(sc.sc(), in, false, sc.defaultParallelism(), memory, memory);
    return ConnectedComponents.run(graph, ints, ints).vertices().toJavaRDD().map(v -> v._1 + "\t" + v._2);
  }

  static JavaRDD<String> kmeans(JavaSparkContext sc, String in) {
    JavaRDD<double[]> points = vectors(sc, in);
    double[][] centres = points.take(K).stream().map(double[]::clone).toArray(double[][]::new);
    int dims = centres[0].length;
    for (int i = 0; i < ROUNDS; i++) {
      double[][] sums = points.aggregate(new double[K][dims + 1], (acc, point) -> {
        add(acc[nearest(centres, point)], point)[dims]++;
        return acc;
      }, (a, b) -> {
        for (int c = 0; c < K; c++) add(a[c], b[c]);
        return a;
      });
      for (int c = 0; c < K; c++)
        if (sums[c][dims] > 0) for (int d = 0; d < dims; d++) centres[c][d] = sums[c][d] / sums[c][dims];
    }
    return lines(sc, centres);
  }

  static int nearest(double[][] centres, double[] point) {
    int best = 0;
    double least = Double.MAX_VALUE;
    for (int c = 0; c < centres.length; c++) {
      double distance = 0;
      for (int d = 0; d < point.length; d++) distance += (point[d] - centres[c][d]) * (point[d] - centres[c][d]);
      if (distance < least) {
        least = distance;
        best = c;
      }
    }
    return best;
  }

  /** A sample is its label and then its features. The first weight is the intercept. */
  static JavaRDD<String> logisticRegression(JavaSparkContext sc, String in) {
    JavaRDD<double[]> samples = vectors(sc, in);
    int length = sc.textFile(in).first().split(" ").length;
    double[] weights = new double[length];
    for (int step = 0; step < GRADIENT_STEPS; step++) {
      double[] sums = samples.aggregate(new double[length + 1], (acc, sample) -> {
        double margin = weights[0];
        for (int i = 1; i < length; i++) margin += weights[i] * sample[i];
        double residual = 1 / (1 + Math.exp(-margin)) - sample[0];
        acc[0] += residual;
        for (int i = 1; i < length; i++) acc[i] += residual * sample[i];
        acc[length]++;
        return acc;
      }, IterativeJobs::add);
      for (int i = 0; i < length; i++) weights[i] -= sums[i] / sums[length];
    }
    return lines(sc, weights);
  }

  static JavaPairRDD<Long, Long> edges(JavaSparkContext sc, String in) {
    return RddJobs.pairs(sc, in).mapToPair(e -> new Tuple2<>(Long.parseLong(e._1), Long.parseLong(e._2)));
  }

  static JavaPairRDD<Long, long[]> neighbours(JavaPairRDD<Long, Long> edges) {
    return edges.groupByKey(BY_VERTEX).mapValues(targets -> RddJobs.longs(targets).toArray()).cache();
  }

  static <M> Iterator<Tuple2<Long, M>> send(long[] targets, M message) {
    List<Tuple2<Long, M>> messages = new ArrayList<>(targets.length);
    for (long target : targets) messages.add(new Tuple2<>(target, message));
    return messages.iterator();
  }

  static JavaRDD<double[]> vectors(JavaSparkContext sc, String in) {
    return sc.textFile(in).map(line -> Arrays.stream(line.split(" ")).mapToDouble(Double::parseDouble).toArray()).cache();
  }

  static double[] add(double[] sums, double[] vector) {
    for (int i = 0; i < vector.length; i++) sums[i] += vector[i];
    return sums;
  }

  static JavaRDD<String> lines(JavaSparkContext sc, double[]... vectors) {
    List<String> lines = new ArrayList<>();
    for (double[] vector : vectors) lines.add(Arrays.toString(vector).replaceAll("[\\[\\],]", ""));
    return sc.parallelize(lines, 1);
  }
}
