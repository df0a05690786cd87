import java.util.*;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.spark.Partitioner;
import org.apache.spark.api.java.*;
import scala.Tuple2;

/** The workloads on Spark's RDD API. Each returns the lines of its output. */
class RddJobs {
  static final int PARTS = SparkRunner.PARTS, LONGEST_PAUSE = 1800, TOP_COUNT = 3;

  static JavaRDD<String> run(JavaSparkContext sc, String job, String[] in) {
    return switch (job) {
      case "wordcount" -> count(sc.textFile(in[0]).flatMap(line -> Arrays.asList(line.split(" ")).iterator()));
      case "count-lines" -> count(sc.textFile(in[0]));
      case "grep" -> {
        Pattern pattern = Pattern.compile(in[0]);
        yield sc.textFile(in[1]).filter(line -> pattern.matcher(line).find());
      }
      case "sort" -> sc.textFile(in[0]).mapToPair(line -> new Tuple2<>(line, (Void) null)).sortByKey().keys();
      case "join" -> sum(pairs(sc, in[0]).join(pairs(sc, in[1]).mapValues(Long::parseLong), 2 * PARTS).mapToPair(row -> row._2));
      case "tasks" -> {
        int n = Integer.parseInt(in[0]);
        yield sc.parallelize(List.of("" + sc.parallelize(Collections.nCopies(n, 1), n).count()), 1);
      }
      case "distinct" -> sc.textFile(in[0]).distinct(PARTS);
      case "struct-keys" -> tabbed(fields(sc, in[0])
          .mapToPair(f -> new Tuple2<>(new Tuple2<>(f[0], Integer.parseInt(f[1])), Long.parseLong(f[2])))
          .reduceByKey(Long::sum, PARTS).mapToPair(total -> new Tuple2<>(total._1._1 + "\t" + total._1._2, total._2)));
      case "seqfile" -> sum(sc.sequenceFile(in[0], Text.class, LongWritable.class, PARTS)
          .mapToPair(sale -> new Tuple2<>(sale._1.toString(), sale._2.get())));
      case "inverted-index" -> invertedIndex(sc, in[0]);
      case "sessions" -> sessions(sc, in[0]);
      case "group-by-key" -> tabbed(fields(sc, in[0]).mapToPair(f -> new Tuple2<>(Long.parseLong(f[0]), Long.parseLong(f[2])))
          .groupByKey(PARTS).mapValues(scores -> {
            long[] sorted = longs(scores).sorted().toArray();
            return sorted.length + "\t" + sorted[sorted.length / 2];
          }));
      case "top-k" -> topScores(sc, in[0]);
      case "pagerank" -> IterativeJobs.pagerank(sc, in[0]);
      case "components" -> IterativeJobs.components(sc, in[0]);
      case "kmeans" -> IterativeJobs.kmeans(sc, in[0]);
      case "logistic-regression" -> IterativeJobs.logisticRegression(sc, in[0]);
      default -> throw new IllegalArgumentException("no RDD job " + job);
    };
  }

  static JavaRDD<String> invertedIndex(JavaSparkContext sc, String in) {
    return tabbed(pairs(sc, in).flatMapToPair(document -> {
      Long number = Long.parseLong(document._1);
      List<Tuple2<String, Long>> postings = new ArrayList<>();
      for (String word : new HashSet<>(Arrays.asList(document._2.split(" ")))) postings.add(new Tuple2<>(word, number));
      return postings.iterator();
    }).groupByKey(PARTS).mapValues(numbers -> longs(numbers).sorted().mapToObj(Long::toString).collect(Collectors.joining(","))));
  }

  static class ByUser extends Partitioner {
    @Override public int numPartitions() { return PARTS; }

    @Override public int getPartition(Object click) { return Math.floorMod(((Tuple2<?, ?>) click)._1.hashCode(), PARTS); }
  }

  static class ByUserThenTime implements Comparator<Tuple2<String, Long>>, java.io.Serializable {
    @Override public int compare(Tuple2<String, Long> a, Tuple2<String, Long> b) {
      int order = a._1.compareTo(b._1);
      return order != 0 ? order : a._2.compareTo(b._2);
    }
  }

  static JavaRDD<String> sessions(JavaSparkContext sc, String in) {
    return fields(sc, in).mapToPair(f -> new Tuple2<>(new Tuple2<>(f[0], Long.parseLong(f[1])), (Void) null))
        .repartitionAndSortWithinPartitions(new ByUser(), new ByUserThenTime()).keys()
        .mapPartitions(clicks -> new Iterator<String>() {
          Tuple2<String, Long> ahead = clicks.hasNext() ? clicks.next() : null;

          @Override public boolean hasNext() { return ahead != null; }

          @Override public String next() {
            Tuple2<String, Long> first = ahead;
            long end, count = 0;
            do {
              end = ahead._2;
              count++;
              ahead = clicks.hasNext() ? clicks.next() : null;
            } while (ahead != null && ahead._1.equals(first._1) && ahead._2 - end <= LONGEST_PAUSE);
            return first._1 + "\t" + first._2 + "\t" + end + "\t" + count;
          }
        });
  }

  /** A rating is {user, score}. */
  static JavaRDD<String> topScores(JavaSparkContext sc, String in) {
    return fields(sc, in).mapToPair(f -> new Tuple2<>(Long.parseLong(f[1]), new long[] {Long.parseLong(f[0]), Long.parseLong(f[2])}))
        .combineByKey(rating -> keepBest(new ArrayList<>(), rating), RddJobs::keepBest, (a, b) -> {
          for (long[] rating : b) keepBest(a, rating);
          return a;
        }, PARTS)
        .flatMapValues(List::iterator).map(best -> best._2[0] + "\t" + best._1 + "\t" + best._2[1]);
  }

  static ArrayList<long[]> keepBest(ArrayList<long[]> best, long[] rating) {
    int place = best.size();
    while (place > 0 && beats(rating, best.get(place - 1))) place--;
    if (place == TOP_COUNT) return best;
    if (best.size() == TOP_COUNT) best.remove(TOP_COUNT - 1);
    best.add(place, rating);
    return best;
  }

  static boolean beats(long[] a, long[] b) {
    return a[1] > b[1] || a[1] == b[1] && a[0] < b[0];
  }

  static JavaRDD<String> count(JavaRDD<String> keys) {
    return sum(keys.mapToPair(key -> new Tuple2<>(key, 1L)));
  }

  static JavaRDD<String> sum(JavaPairRDD<String, Long> amounts) {
    return tabbed(amounts.reduceByKey(Long::sum, PARTS));
  }

  static LongStream longs(Iterable<Long> numbers) {
    LongStream.Builder all = LongStream.builder();
    numbers.forEach(all::add);
    return all.build();
  }

  static JavaRDD<String[]> fields(JavaSparkContext sc, String in) {
    return sc.textFile(in).map(line -> line.split("\t"));
  }

  static JavaPairRDD<String, String> pairs(JavaSparkContext sc, String in) {
    return sc.textFile(in).mapToPair(line -> {
      int tab = line.indexOf('\t');
      return new Tuple2<>(line.substring(0, tab), line.substring(tab + 1));
    });
  }

  static <A, B> JavaRDD<String> tabbed(JavaPairRDD<A, B> pairs) {
    return pairs.map(pair -> pair._1 + "\t" + pair._2);
  }
}
