import java.io.File;
import java.nio.file.Files;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.*;

/** Runs a job of Hadoop's own classes for each file named: its lines are the job's settings. */
public class Reference {
  public static void main(String[] args) throws Exception {
    for (String path : args) {
      JobConf job = new JobConf();
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(Text.class);
      job.setInt("mapreduce.task.io.sort.mb", 1);
      job.setInt("mapreduce.client.completion.pollinterval", 10);
      job.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
      for (String line : Files.readAllLines(new File(path).toPath())) {
        String[] setting = line.split("=", 2);
        job.set(setting[0], setting[1]);
      }
      JobClient.runJob(job);
    }
  }
}
